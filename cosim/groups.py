"""The `[[groups]]` tables of a mixed fleet."""

from pydantic import Field

from cosim_protocol.settings import Settings


class Group(Settings):
    name: str
    vehicles: int = Field(ge=1)
