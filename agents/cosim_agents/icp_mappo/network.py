"""The belief network (Eq. 11) and the actor (Eq. 12)."""

from typing import Any, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from cosim_agents.icp_mappo.memory import CANDIDATES, INPUTS
from cosim_agents.links.situation import FEATURES
from cosim_agents.networks import perceptron
from cosim_protocol.settings import Settings

CellState = tuple[Tensor, Tensor]  # h and c, each (V, hidden)


class Sizes(Settings):
    hidden: int = Field(64, ge=1, le=4096)
    """Width of each LSTM cell, and the bytes of state in a payload."""
    layers: int = Field(1, ge=1, le=8)
    """LSTM layers, each of two cells: bidirectional over a single step."""
    maxout: int = Field(0, ge=0, le=4096)
    """Width of the Maxout unit after them; 0 for none."""
    head: tuple[PositiveInt, ...] = (64,)
    """The linear layers before the output."""
    actor: tuple[PositiveInt, ...] = (32,)
    """The actor's hidden layers."""


class Belief(nn.Module):
    """The first cell's h is the state that is sent and averaged; all else stays private."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        widths = [INPUTS] * 2 + [2 * sizes.hidden] * 2 * (sizes.layers - 1)
        self.cells = nn.ModuleList(nn.LSTMCell(width, sizes.hidden) for width in widths)
        width = 2 * sizes.hidden + INPUTS
        self.maxout = nn.Linear(width, 2 * sizes.maxout) if sizes.maxout else None
        self.head = perceptron(sizes.maxout or width, *sizes.head, 4 * CANDIDATES + 4)

    def forward(
        self, values: Tensor, candidates: Tensor, state: list[CellState]
    ) -> tuple[Tensor, list[CellState]]:
        """Corrections (V, 4) to the reference's position and velocity, and the next state."""
        below = values
        after: list[CellState] = []
        for cell, before in zip(self.cells, state, strict=True):
            after.append(cell(below, before))
            if len(after) % 2 == 0 and len(after) < len(state):
                below = torch.cat([after[-2][0], after[-1][0]], dim=1).relu()
        features = torch.cat([after[-2][0], after[-1][0], values], dim=1)
        if self.maxout is not None:
            features = torch.maximum(*self.maxout(features).chunk(2, dim=1))
        logits, free, velocity = self.head(features).split((4 * CANDIDATES, 2, 2), dim=1)
        mixed = (logits.view_as(candidates).softmax(dim=3) * candidates).sum(dim=(1, 3))
        return torch.cat([mixed.add(free, alpha=0.2), velocity], dim=1), after


class IcpMappoNetwork(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.belief = Belief(sizes)
        self.actor = perceptron(sizes.hidden + len(FEATURES), *sizes.actor, 1)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(Sizes(**config["network"]))
