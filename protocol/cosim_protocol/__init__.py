"""Wire messages, their array forms, and the client that an agent needs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cosim_protocol.agent import Agent
    from cosim_protocol.briefing import Briefing
    from cosim_protocol.client import serve
    from cosim_protocol.messages import Addressed, Estimate, Observation, Offer, Payload

__all__ = ["Addressed", "Agent", "Briefing", "Estimate", "Observation", "Offer", "Payload", "serve"]

_MODULES = {"Agent": "agent", "Briefing": "briefing", "serve": "client"}


def __getattr__(name: str) -> Any:
    """Imports on first use, since `cosim --help` needs this package but not numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'messages')}"), name)
