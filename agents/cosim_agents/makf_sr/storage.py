"""A learner as arrays or as a weights file, from which it goes on exactly where it stopped."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np

from cosim_agents.makf_sr.features import RadialBasis
from cosim_agents.makf_sr.filters import RewardFilter, SuccessorFilter
from cosim_agents.makf_sr.learner import Learner
from cosim_agents.makf_sr.presets import Preset
from cosim_agents.stored_weights import Weights, load_weights, save_weights
from cosim_protocol.arrays import Floats

KIND = "makf-sr-learner"
_PARTS = {"basis": RadialBasis, "reward": RewardFilter, "successor": SuccessorFilter}


def to_arrays(learner: Learner) -> dict[str, Floats]:
    return {
        f"{part}.{name}": array
        for part in _PARTS
        for name, array in vars(getattr(learner, part)).items()
    }


def from_arrays(arrays: Mapping[str, Floats], preset: Preset) -> Learner:
    parts = {
        part: kind(*(np.array(arrays[f"{part}.{field.name}"]) for field in fields(kind)))
        for part, kind in _PARTS.items()
    }
    return Learner(**parts, preset=preset)


def save_learner(learner: Learner, path: Path) -> None:
    """Save between episodes: the eligibility trace of one under way is not kept."""
    save_weights(Weights(KIND, to_arrays(learner), learner.preset.model_dump(), ""), path)


def load_learner(path: Path) -> Learner:
    weights = load_weights(KIND, path)
    return from_arrays(weights.arrays, Preset(**weights.config))
