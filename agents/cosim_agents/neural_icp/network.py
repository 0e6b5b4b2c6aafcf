"""The learned part of `neural-icp`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from cosim_agents.neural_icp.features import ACROSS, ALONG, FEATURES
from cosim_agents.neural_icp.front_end import STATE_SIZE

OPINIONS = ALONG + ACROSS
FARTHEST_OPINION = 6.0

State = tuple[Tensor, Tensor]  # the LSTM's h and c, each (V, STATE_SIZE)


class Correction(NamedTuple):
    """To the Bayesian estimate, along and across the heading; each (..., 2)."""

    position: Tensor  # in units of `View.scale_m`
    velocity: Tensor  # in those units per second
    log_deviation: Tensor  # of the ratio to the Bayesian deviation


class Network(nn.Module):
    """With features x, of which o are the opinions, and the mean m of the states heard:

        e = MLP(asinh x)      h, c = LSTM(e, h, c)      gates, rest = MLP(e, h, m)
        correction = Σ gates × o + rest, in each direction

    Untrained, it corrects nothing. The states heard do not enter the LSTM, so training can run it
    over a whole sequence in one call.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(FEATURES, width)
        self.second = nn.Linear(width, width)
        self.lstm = nn.LSTM(width, STATE_SIZE)
        self.head = nn.Linear(width + 2 * STATE_SIZE, width)
        self.out = nn.Linear(width, OPINIONS + 6)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)
        directions = torch.block_diag(torch.ones(ALONG, 1), torch.ones(ACROSS, 1))
        self.directions = nn.Buffer(directions / 4, persistent=False)

    def remember(self, features: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """e and h of each step, and the last state, for `features` (T, V, FEATURES)."""
        first = silu(self.first(features.asinh()))
        embedded = first + silu(self.second(first))
        if len(features) == 1:  # The same weights, without the cost of setting up a sequence.
            hidden, cell = torch.lstm_cell(embedded[0], state, *self.lstm.parameters())
            return embedded, hidden[None], (hidden, cell)
        history, (hidden, cell) = self.lstm(embedded, (state[0][None], state[1][None]))
        return embedded, history, (hidden[0], cell[0])

    def correct(
        self, features: Tensor, embedded: Tensor, hidden: Tensor, heard: Tensor
    ) -> Correction:
        out = self.out(silu(self.head(torch.cat([embedded, hidden, heard], dim=-1))))
        gates, position, velocity, log_deviation = out.split([OPINIONS, 2, 2, 2], dim=-1)
        opinions = features[..., :OPINIONS].clamp(-FARTHEST_OPINION, FARTHEST_OPINION)
        return Correction(position + (gates * opinions) @ self.directions, velocity, log_deviation)


def mean_heard(states: Tensor, receivers: Tensor, count: int) -> Tensor:
    """The mean (count, STATE_SIZE) of the `states` (L, STATE_SIZE) that each receiver got, or 0."""
    share = 1 / torch.bincount(receivers, minlength=count)[receivers, None]
    return states.new_zeros(count, STATE_SIZE).index_add(0, receivers, states * share)
