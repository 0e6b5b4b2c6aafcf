"""The base of every settings table."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator


class Settings(BaseModel):
    """Immutable and strict about names. The string under a field documents it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _truth_is_no_number(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise ValueError("must be a number, not true or false")
        return value


def nearest_name(wrong: str, names: Collection[str]) -> str:
    return get_close_matches(wrong.lower(), names, n=1, cutoff=0)[0]


def unknown_choice(wrong: str, names: Collection[str]) -> str:
    """The message for a name that is none of `names`."""
    nearest = nearest_name(wrong, names)
    return f"'{wrong}' is unknown; did you mean '{nearest}'? The choices are {', '.join(names)}"


def one_of(names: Collection[str]) -> AfterValidator:
    """Accepts only these names, or None where the field may be unset."""

    def check(name: str | None) -> str | None:
        if name is not None and name not in names:
            raise ValueError(unknown_choice(name, names))
        return name

    return AfterValidator(check)
