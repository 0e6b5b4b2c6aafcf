"""The paper's settings, and two sets of changes under which the method learns."""

from pydantic import Field

from cosim_protocol.settings import Settings


class Preset(Settings):
    discount: float = Field(0.95, ge=0, lt=1)
    prior_variance: float = Field(1e4, gt=0)
    """Where both filters' covariances start."""
    reward_drift: float = Field(1e-7, ge=0)
    """The reward filter's process noise. With 1e-7 it remembers some thousands of steps."""
    successor_drift: float = Field(0.0, ge=0)
    """The successor filter's process noise, U."""
    exploration: float | None = Field(0.3, ge=0, le=1)
    """Epsilon of an epsilon-greedy policy, over which the next features are averaged.

    None is the paper's rule, to maximise g'g. With the present state standing in for the unknown
    next one, it picks any action but the greedy one; the next features are that action's.
    """
    trace_decay: float | None = Field(None, ge=0, le=1)
    """Lambda of a least-squares TD gain. None is the Kalman gain of Eq. 13."""
    adapts_basis: bool = False
    """Whether restricted gradient descent changes the features."""


PRESETS = {
    "paper": Preset(prior_variance=10, successor_drift=0.01, exploration=None, adapts_basis=True),
    "tuned": Preset(),
    "traced": Preset(exploration=1, trace_decay=0.9),
}
