"""A learner as a weights file, from which it goes on learning exactly where it stopped."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.filters import RewardFilter, SuccessorFilter
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import Preset
from cosim_agents.stored_weights import Weights, load_weights, save_weights
from cosim_protocol.errors import CosimError

KIND = "makf-sr"
_PARTS = {"basis": RadialBasis, "reward": RewardFilter, "successor": SuccessorFilter}


def as_weights(learner: Learner, config: dict[str, Any], command: str) -> Weights:
    arrays = {
        f"{part}.{name}": array
        for part in _PARTS
        for name, array in vars(getattr(learner, part)).items()
    }
    return Weights(KIND, arrays, {**config, "preset": learner.preset.model_dump()}, command)


def from_weights(weights: Weights) -> Learner:
    try:
        parts = {
            part: kind(*(weights.arrays[f"{part}.{field.name}"].copy() for field in fields(kind)))
            for part, kind in _PARTS.items()
        }
        return Learner(**parts, preset=Preset(**weights.config["preset"]))
    except KeyError as error:
        raise CosimError(f"These {KIND} weights lack {error}. Train them again.") from None


def save_learner(learner: Learner, path: Path) -> None:
    """Save between episodes: the eligibility trace of one under way is not kept."""
    save_weights(as_weights(learner, {}, ""), path)


def load_learner(path: Path) -> Learner:
    return from_weights(load_weights(KIND, path))
