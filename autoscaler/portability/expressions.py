"""Evaluates GitHub's ${{ }} expressions to every value that the files show they can have."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Any

EXPRESSION = re.compile(r"\$\{\{(?:[^'}$]|'[^']{0,2000}'){0,2000}+\}\}")
MAX_VALUES = 256
_MAX_LENGTH = 100_000
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?|[\w-]+|[=!<>]=|&&|\|\||\S")
_CONSTANTS = {"true": True, "false": False, "null": None}


class _Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN = _Unknown.UNKNOWN
Contexts = Mapping[str, Any]


@dataclass(frozen=True)
class OneOf:
    """A context value that may be any of several, depending on the run."""

    values: list[Any]


def resolve(value: Any, contexts: Contexts) -> list[Any]:
    """Returns what a value may be once its expressions are replaced. UNKNOWN means anything."""
    if isinstance(value, list):
        return _combine(lambda *items: list(items), [resolve(item, contexts) for item in value])
    if isinstance(value, dict):
        choices = [resolve(item, contexts) for item in value.values()]
        return _combine(lambda *items: dict(zip(value, items, strict=True)), choices)
    if not isinstance(value, str) or "${{" not in value:
        return [value]
    if EXPRESSION.fullmatch(value.strip()):
        return _evaluate(value.strip()[3:-2], contexts)
    around = EXPRESSION.split(value)
    if any("${{" in text for text in around):
        return [UNKNOWN]
    parts: list[list[Any]] = [[around[0]]]
    for expression, after in zip(EXPRESSION.findall(value), around[1:], strict=True):
        parts += [_evaluate(expression[3:-2], contexts), [after]]
    return _combine(_strict(lambda *texts: "".join(map(as_text, texts))), parts)


def may_hold(condition: Any, contexts: Iterable[Contexts]) -> bool:
    """Whether an `if` condition can be true in any of the contexts."""
    if not isinstance(condition, str) or not condition:
        return True
    source = condition if "${{" in condition else f"${{{{ {condition} }}}}"
    return any(_truthy(value) for context in contexts for value in resolve(source, context))


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return "Array" if isinstance(value, list) else "Object"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def distinct(values: Iterable[Any]) -> list[Any]:
    unique = list({repr(value): value for value in values}.values())
    return unique if len(unique) <= MAX_VALUES else [UNKNOWN]


def _combine(function: Callable[..., Any], choices: list[list[Any]]) -> list[Any]:
    if math.prod(map(len, choices)) > MAX_VALUES:
        return [UNKNOWN]
    results = (function(*values) for values in product(*choices))
    # Inputs that each repeat the one before would otherwise grow without bound.
    return distinct(UNKNOWN if len(repr(result)) > _MAX_LENGTH else result for result in results)


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: UNKNOWN if UNKNOWN in values else function(*values)


def _evaluate(source: str, contexts: Contexts) -> list[Any]:
    parser = _Parser(source, contexts)
    try:
        values = parser.either()
    except (ValueError, TypeError, LookupError, RecursionError):
        return [UNKNOWN]
    return [UNKNOWN] if parser.tokens else values


def _truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or bool(value)


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left.casefold() == right.casefold()
    try:
        return float(left or 0) == float(right or 0)
    except (ValueError, TypeError, OverflowError):
        return False


def _member(holder: Any, key: Any) -> Any:
    if isinstance(holder, dict):
        return next((value for name, value in holder.items() if _equal(name, key)), None)
    return holder[key] if isinstance(holder, list) and key in range(len(holder)) else None


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_equal(item, part) for item in whole)
    return as_text(part).casefold() in as_text(whole).casefold()


def _format(text: str, *values: Any) -> str:
    if text.count("{") * max((len(as_text(value)) for value in values), default=0) > _MAX_LENGTH:
        raise ValueError("too long")
    return re.sub(
        r"\{\{|\}\}|\{(\d+)\}", lambda m: as_text(values[int(m[1])]) if m[1] else m[0][0], text
    )


_TESTS: dict[str, Callable[..., bool]] = {
    "contains": _contains,
    "startswith": lambda a, b: as_text(a).casefold().startswith(as_text(b).casefold()),
    "endswith": lambda a, b: as_text(a).casefold().endswith(as_text(b).casefold()),
    "==": _equal,
    "!=": lambda a, b: not _equal(a, b),
    "!": lambda a: not _truthy(a),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "format": lambda text, *values: _format(as_text(text), *values),
    "fromjson": lambda text: json.loads(as_text(text)),
    "tojson": json.dumps,
}


def _apply(name: str, arguments: list[list[Any]]) -> list[Any]:
    if name in _TESTS:
        verdicts = _combine(_strict(_TESTS[name]), arguments)
        return [True, False] if UNKNOWN in verdicts else verdicts
    return _combine(_strict(_FUNCTIONS[name]), arguments) if name in _FUNCTIONS else [UNKNOWN]


class _Parser:
    """A recursive-descent parser that evaluates an expression as it reads it."""

    def __init__(self, source: str, contexts: Contexts) -> None:
        self.tokens: list[str] = _TOKEN.findall(source)[::-1]
        self._contexts = contexts

    def either(self) -> list[Any]:
        values = self._both()
        while self._take("||"):
            other, kept = self._both(), [value for value in values if _truthy(value)]
            values = distinct(kept + other) if kept != values or UNKNOWN in values else kept
        return values

    def _both(self) -> list[Any]:
        values = self._comparison()
        while self._take("&&"):
            other = self._comparison()
            kept = [False if v is UNKNOWN else v for v in values if v is UNKNOWN or not _truthy(v)]
            values = distinct(other + kept) if any(map(_truthy, values)) else kept
        return values

    def _comparison(self) -> list[Any]:
        values = self._operand()
        while operator := self._take("==", "!=", "<", ">", "<=", ">="):
            values = _apply(operator, [values, self._operand()])
        return values

    def _operand(self) -> list[Any]:
        if self._take("!"):
            return _apply("!", [self._operand()])
        values = self._atom()
        while opener := self._take(".", "["):
            names = [self.tokens.pop()] if opener == "." else self._until("]")
            found = [UNKNOWN] if names == ["*"] else _combine(_strict(_member), [values, names])
            values = distinct(v for f in found for v in (f.values if isinstance(f, OneOf) else [f]))
        return values

    def _atom(self) -> list[Any]:
        token = self.tokens.pop()
        if token == "(":
            return self._until(")")
        if token.startswith("'"):
            return [token[1:-1].replace("''", "'")]
        if re.match(r"-?\d", token):
            return [json.loads(token)]
        if not self._take("("):
            return [_CONSTANTS.get(token, self._contexts.get(token.lower(), UNKNOWN))]
        arguments = []
        while not self._take(")"):
            arguments.append(self.either())
            self._take(",")
        return _apply(token.lower(), arguments)

    def _until(self, closer: str) -> list[Any]:
        values = self.either()
        if not self._take(closer):
            raise ValueError(f"expected {closer}")
        return values

    def _take(self, *expected: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in expected else None
