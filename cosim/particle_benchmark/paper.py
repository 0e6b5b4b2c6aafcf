"""What the paper reports in its Tables 1-3, and what we hold ourselves to."""

from typing import NamedTuple

# The paper's columns, by the methods that stand for them here.
COLUMNS = {"paper": "MAKF-SR", "maddpg": "MADDPG", "ddpg": "DDPG", "dqn": "DQN"}

REPORTED = {
    "loss": {
        "cooperation": (8.93, 9649.84, 10561.16, 10.93),
        "competition": (0.43, 10158.18, 10710.37, 107.39),
        "1v2": (0.0005, 6816.34, 6884.33, 8.21),
        "2v1": (8.87, 7390.18, 6882.2, 10.24),
    },
    "reward": {
        "cooperation": (-16.76, -69.28, -66.29, -39.96),
        "competition": (-0.778, -63.30, -61.34, -1.49),
        "1v2": (-0.0916, -46.17, -20.53, -3.451),
        "2v1": (-0.081, -55.69, -49.41, -4.32),
    },
    "steps": {
        "cooperation": (14.03, 6.43, 6.78, 12.06),
        "competition": (17.59, 7.36, 7.18, 11.98),
        "1v2": (14.78, 6.21, 7.69, 10.02),
        "2v1": (9.94, 6.25, 7.12, 8.46),
    },
}


def reported(measure: str, task: str, method: str) -> float | None:
    row = REPORTED.get(measure, {}).get(task, ())
    return dict(zip(COLUMNS, row, strict=False)).get(method)


class Target(NamedTuple):
    """Ours, not the paper's: a mean over seeds above this shows that the method learns."""

    task: str
    method: str
    measure: str
    above: float


TARGETS = (
    Target("simple", "tuned", "return", -15),
    Target("cooperation", "traced", "return", -19),
    Target("1v2", "tuned", "steps", 55),
    Target("2v1", "tuned", "steps", 45),
    Target("competition", "tuned", "steps", 35),
)
