"""The base of every settings table."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable and strict about names. The string under a field documents it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
