"""A linear program, written block by block and solved by HiGHS."""

from dataclasses import dataclass
from math import inf

import highspy
import numpy as np
from numpy.typing import ArrayLike

from autoscaler.credits.forecast import Floats, Indices


class NoSolutionError(Exception):
    """HiGHS found no optimal solution, for example because it reached its time limit."""


@dataclass(frozen=True)
class Solution:
    """The optimal values of a linear program's variables, and the dual values of its limits."""

    values: Floats
    """The value of each variable."""
    savings: Floats
    """For each limit, how much one more unit of it would lower the cost."""


class Program:
    """A linear program: minimise the cost of non-negative variables, with each row within its
    limit.
    """

    def __init__(self) -> None:
        self._costs: list[Floats] = []
        self._maximums: list[Floats] = []
        self._limits: list[Floats] = []
        self._terms: list[list[Floats]] = []
        self._columns = self._rows = 0

    def variables(self, costs: ArrayLike, maximum: ArrayLike = inf) -> Indices:
        shaped, bounds = np.broadcast_arrays(np.asarray(costs, float), np.asarray(maximum, float))
        self._costs.append(shaped.ravel())
        self._maximums.append(bounds.ravel())
        self._columns += shaped.size
        return np.arange(self._columns - shaped.size, self._columns).reshape(shaped.shape)

    def limits(self, maximum: ArrayLike) -> Indices:
        shaped = np.asarray(maximum, float)
        self._limits.append(shaped.ravel())
        self._rows += shaped.size
        return np.arange(self._rows - shaped.size, self._rows).reshape(shaped.shape)

    def count(self, variables: ArrayLike, toward: ArrayLike, times: ArrayLike = 1) -> None:
        """Adds `times` each variable to a limit's row.

        The three arguments are broadcast together. No variable may count toward one limit twice.
        """
        self._terms.append([part.ravel() for part in np.broadcast_arrays(variables, toward, times)])

    def solve(self, seconds: float) -> Solution:
        columns, rows, values = (np.concatenate(part) for part in zip(*self._terms, strict=True))
        order = np.argsort(columns, kind="stable")
        model = highspy.HighsLp()
        model.num_col_, model.num_row_ = self._columns, self._rows
        model.col_cost_ = np.concatenate(self._costs)
        model.col_lower_, model.col_upper_ = np.zeros(self._columns), np.concatenate(self._maximums)
        model.row_lower_, model.row_upper_ = np.full(self._rows, -inf), np.concatenate(self._limits)
        model.a_matrix_.start_ = np.searchsorted(columns[order], np.arange(self._columns + 1))
        model.a_matrix_.index_, model.a_matrix_.value_ = rows[order], values[order].astype(float)

        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("time_limit", float(seconds))
        solver.setOptionValue("threads", 1)
        solver.passModel(model)
        solver.run()
        if (status := solver.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
            raise NoSolutionError(f"HiGHS stopped with: {solver.modelStatusToString(status)}")
        solution = solver.getSolution()
        return Solution(np.array(solution.col_value), -np.array(solution.row_dual))
