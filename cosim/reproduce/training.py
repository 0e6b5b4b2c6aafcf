"""Figs. 5-7, from the history that is stored with the weights."""

from collections.abc import Mapping

import numpy as np

from cosim.report.content import Axis, Figure, Number, Section, Series
from cosim.reproduce.bench import Bench
from cosim.reproduce.claims import Claim, Findings
from cosim_agents.stored_weights import load_weights
from cosim_protocol.arrays import Floats

PHASES = 8  # the paper's first phase, 250 of 2000 episodes, is one eighth
CURVES = {
    "belief_loss": (5, "Belief loss", Axis("Loss (m²)", log=True)),
    "reward": (6, "Reward", Axis("Reward in a step")),
    "value": (7, "Value", Axis("Value")),
}


def training(bench: Bench) -> Findings:
    weights = load_weights("icp-mappo", bench.weights)
    stored = weights.config["history"]
    episodes = len(stored["varied"])
    stored = stored | {"episode": range(1, episodes + 1)}
    nominal = np.equal(stored["varied"], min(stored["varied"]))
    history = {name: np.array(values, float)[nominal] for name, values in stored.items()}
    text = (
        f"Nothing is trained here: “{weights.command}” stored these curves with the weights. The "
        "paper repeats one simulation with new noise, while each of our episodes has other towns "
        "and traffic."
    )
    if left_out := episodes - nominal.sum():
        text += f" Left out are {left_out:,} episodes that had other sensors or faults on purpose."
    figures = [_curve(history, name) for name in CURVES]
    return Findings(Section("Training", figures, text), _claims(history, episodes))


def _claims(history: Mapping[str, Floats], episodes: int) -> list[Claim]:
    loss, reward, value = (_phases(history[name]) for name in CURVES)
    fall = Number(100 * (1 - loss[1] / history["belief_loss"][0]), digits=0)
    drift = Number(100 * abs(value[-1] / value[1] - 1), digits=0)
    final = Number(reward[-1], digits=2)
    return [
        Claim("5", "Training episodes", "2,000", Number(episodes, digits=0)),
        Claim(
            "5",
            "Fall of the loss from the first episode to the second eighth of training (%)",
            "very rapid before episode 250",
            fall,
        ),
        Claim("6", "Reward in the last eighth", "converges to 2", final, at_least=1.7),
        Claim(
            "7",
            "Change of the value from the second eighth to the last (%)",
            "converged after about 250 episodes",
            drift,
            at_most=15,
        ),
    ]


def _phases(values: Floats) -> Floats:
    """The mean of each eighth."""
    return np.asarray(values.repeat(PHASES).reshape(PHASES, -1).mean(axis=1))


def _curve(history: Mapping[str, Floats], name: str) -> Figure:
    number, title, y = CURVES[name]
    low, high = history[f"{name}_p05"], history[f"{name}_p95"]
    return Figure(
        f"fig{number:02}-{name.replace('_', '-')}",
        f"Fig. {number}: {title}",
        Axis("Episode"),
        y,
        [Series("icp-mappo", history["episode"], history[name], low, high)],
        "The mean over vehicles and steps, in a band from the 5th to the 95th percentile.",
    )
