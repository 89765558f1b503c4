"""Keeps the history of demand, and what follows from it about durations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from math import inf

from autoscaler.credits.accrual import slices
from autoscaler.credits.durations import Durations, durations_of, rung_of
from autoscaler.model.history import HISTORY_DAYS, History, PoolDuration, PoolHour
from autoscaler.model.money import MILLISECONDS_PER_HOUR, SECONDS_PER_DAY
from autoscaler.model.runners import Runner, RunnerState

_WEEK_SECONDS = 7 * SECONDS_PER_DAY
_NEWSWORTHY_GROWTH = 1.1


class Chronicle:
    def __init__(self, stored: History, review_seconds: float) -> None:
        self.history = History(Counter(stored.work), Counter(stored.durations))
        self._review_seconds, self._review_at = review_seconds, -inf
        self._durations: Mapping[str, Durations] = {}
        self._jobs: Counter[str] = Counter()
        self._jobs_reviewed: Counter[str] = Counter()

    def note_work(self, pool: str, start: float, end: float, news: History) -> None:
        for hour, milliseconds in slices(start, end, MILLISECONDS_PER_HOUR):
            key = PoolHour(hour, pool)
            self.history.work[key] += milliseconds
            news.work[key] += milliseconds

    def note_job(self, pool: str, start: float, end: float, news: History) -> None:
        key = PoolDuration(int(end // _WEEK_SECONDS), pool, rung_of(end - start))
        self.history.durations[key] += 1
        news.durations[key] += 1
        self._jobs[pool] += 1
        if self._jobs[pool] > self._jobs_reviewed[pool] * _NEWSWORTHY_GROWTH:
            self._review_at = -inf

    def durations(self, runners: Iterable[Runner], now: float) -> Mapping[str, Durations]:
        if now >= self._review_at:
            self._forget(now - HISTORY_DAYS * SECONDS_PER_DAY)
            finished: defaultdict[str, Counter[int]] = defaultdict(Counter)
            for (_, pool, rung), count in self.history.durations.items():
                finished[pool][rung] += count
            ages: defaultdict[str, list[float]] = defaultdict(list)
            for runner in runners:
                if runner.state is RunnerState.BUSY:
                    ages[runner.pool].append(now - runner.state_since)
            self._durations = {p: durations_of(finished[p], ages[p]) for p in {*finished, *ages}}
            self._jobs = Counter({pool: rungs.total() for pool, rungs in finished.items()})
            self._jobs_reviewed, self._review_at = self._jobs.copy(), now + self._review_seconds
        return self._durations

    def _forget(self, cutoff: float) -> None:
        work, durations = self.history.work, self.history.durations
        for hour in [key for key in work if (key.hour + 1) * 3600 < cutoff]:
            del work[hour]
        for week in [key for key in durations if (key.week + 1) * _WEEK_SECONDS < cutoff]:
            del durations[week]
