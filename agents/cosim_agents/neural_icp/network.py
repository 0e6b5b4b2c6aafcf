"""The learned part of `neural-icp`. With features x, of which o are the opinions:

    e = MLP(x)      h, c = LSTM(e, h, c)      gates, rest = MLP(e, h, mean of the states heard)
    correction = Σ gates × o + rest, along and across the heading

Untrained, it corrects nothing. Only the LSTM has to run step by step.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cosim_agents.layers import Array, Layers, Shapes, lstm_shapes, perceptron_shapes
from cosim_agents.neural_icp.features import ACROSS, ALONG, FEATURES
from cosim_agents.neural_icp.front_end import STATE_SIZE

KIND = "neural-icp"
OPINIONS = ALONG + ACROSS
SOFT_LIMIT = 5.0  # of any feature


class Correction(NamedTuple):
    """To the Bayesian estimate, along and across the heading; each (V, 2)."""

    position: Array  # in units of `View.scale_m`
    velocity: Array  # in those units per second
    log_deviation: Array  # of the ratio to the Bayesian deviation


def shapes_of(config: Mapping[str, Any]) -> Shapes:
    width = config["width"]
    return (
        perceptron_shapes("embed", FEATURES, width, width)
        | lstm_shapes("lstm", width, STATE_SIZE)
        | perceptron_shapes("head", width + 2 * STATE_SIZE, width, OPINIONS + 6)
    )


def embed(layers: Layers, features: Array) -> tuple[Array, Array]:
    """e (V, width) and the opinions (V, OPINIONS), from `features` (V, FEATURES)."""
    squashed = layers.tanh(features / SOFT_LIMIT)
    return layers.perceptron("embed", squashed * (SOFT_LIMIT / 2)), squashed[:, :OPINIONS]


def correct(
    layers: Layers, embedded: Array, opinions: Array, hidden: Array, heard: Array
) -> Correction:
    out = layers.perceptron("head", layers.join(embedded, hidden, heard))
    gates, rest, velocity, log_deviation = layers.split(out, (OPINIONS, 2, 2, 2))
    along, across = layers.split(gates * opinions, (ALONG, ACROSS))
    position = layers.join(along.sum(1)[:, None], across.sum(1)[:, None]) + rest
    return Correction(position, velocity, log_deviation)
