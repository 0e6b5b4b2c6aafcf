"""The belief network (Eq. 11), and the sizes of it and of the actor (Eq. 12)."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from cosim_agents.icp_mappo.candidates import CANDIDATES
from cosim_agents.icp_mappo.inputs import INPUTS
from cosim_agents.layers import Array, Layers, Shapes, lstm_shapes, perceptron_shapes
from cosim_agents.links.situation import FEATURES
from cosim_protocol.settings import Settings

KIND = "icp-mappo"

State = list[tuple[Array, Array]]  # h and c of each LSTM layer, (V, hidden)


class Sizes(Settings):
    hidden: int = Field(64, ge=1, le=4096)
    """Width of an LSTM layer."""
    sent: int = Field(32, ge=1)
    """How much of the first layer's h is sent, one byte each, and averaged. The rest is private."""
    layers: int = Field(1, ge=1, le=8)
    """LSTM layers."""
    maxout: int = Field(0, ge=0, le=4096)
    """Width of the Maxout unit after them; 0 for none."""
    head: tuple[PositiveInt, ...] = (96, 64)
    """The linear layers before the output."""
    actor: tuple[PositiveInt, ...] = (32,)
    """The actor's hidden layers."""

    @model_validator(mode="after")
    def _sends_what_it_has(self) -> Self:
        if self.sent > self.hidden:
            raise ValueError(f"sent ({self.sent}) must not exceed hidden ({self.hidden})")
        return self


def shapes_of(config: Mapping[str, Any]) -> Shapes:
    sizes = Sizes(**config["network"])
    shapes = perceptron_shapes("actor", sizes.sent + len(FEATURES), *sizes.actor, 1)
    for layer in range(sizes.layers):
        shapes |= lstm_shapes(f"lstm_{layer}", sizes.hidden if layer else INPUTS, sizes.hidden)
    width = sizes.hidden + INPUTS
    if sizes.maxout:
        shapes["maxout"], width = (width, 2 * sizes.maxout), sizes.maxout
    return shapes | perceptron_shapes("head", width, *sizes.head, 2 * CANDIDATES + 2)


def believe(
    layers: Layers, sizes: Sizes, values: Array, candidates: Array, state: State
) -> tuple[Array, State]:
    """Corrections (V, 4) to the reference's position and velocity, and the next state.

    The position's is a weighted sum of the `candidates` (V, 2, CANDIDATES), in each direction.
    """
    after: State = []
    for layer, before in enumerate(state):
        below = layers.relu(after[-1][0]) if layer else values
        after.append(layers.lstm(f"lstm_{layer}", below, *before))
    features = layers.join(after[-1][0], values)
    if sizes.maxout:
        halves = layers.split(layers.linear("maxout", features), (sizes.maxout, sizes.maxout))
        features = layers.maximum(*halves)
    weights, velocity = layers.split(layers.perceptron("head", features), (2 * CANDIDATES, 2))
    position = (weights.reshape(candidates.shape) * candidates).sum(2)
    return layers.join(position, velocity), after
