"""The base class of the fleet file's sections, and the string types that they share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from autoscaler.fleet.values import OneOrMany, matching

_LABEL_VALUE = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_PLAIN = "Use letters, digits, dots, dashes and underscores, starting with a letter or digit."


def _text(pattern: str, what: str, fix: str) -> AfterValidator:
    return AfterValidator(matching(pattern, what, fix))


def written(default: object) -> Any:
    """Declare a field's default in the form that a user would write, such as "5m"."""
    return Field(default)


Name = Annotated[
    str,
    _text(
        r"[A-Za-z0-9][\w.-]{0,99}",
        "a valid name",
        f"{_PLAIN} A cluster's 'context' may differ from its name.",
    ),
]
RunnerLabel = Annotated[
    str,
    _text(r"[^,\x00-\x1f]{1,255}", "one label", "List labels one by one, as in [linux, x64]."),
]
Namespace = Annotated[
    str,
    _text(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?",
        "a Kubernetes name",
        "Use up to 63 lower-case letters, digits and dashes.",
    ),
]
Currency = Annotated[str, _text(r"[A-Z]{3}", "a currency's code", "Write one such as USD or EUR.")]
Image = Annotated[
    str, _text(r"[a-z0-9][\w./:@-]*", "an image", "Write one such as registry.example/runner:1.2.")
]
NodeLabelKey = Annotated[
    str, _text(rf"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_LABEL_VALUE}", "a Kubernetes label", _PLAIN)
]
NodeLabelValue = Annotated[
    str,
    _text(f"({_LABEL_VALUE})?", "a Kubernetes label's value", _PLAIN),
    WithJsonSchema({"type": ["string", "number", "boolean"], "$comment": "text"}),
]


Names = Annotated[tuple[str, ...], OneOrMany]


class Section(BaseModel):
    """An immutable section of the fleet file.

    Unknown keys are errors, and null means the default.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
        return {} if data is None else data
