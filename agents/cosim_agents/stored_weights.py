"""Weights files: safetensors, with a description that says what they fit and what made them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cosim_protocol.errors import CosimError
from cosim_protocol.files import replacing

FORMAT = 1
SHIPPED = Path(__file__).with_name("weights")

Fitted = TypeVar("Fitted")


@dataclass(frozen=True)
class Weights:
    kind: str  # the agent or link policy that they are for
    arrays: Mapping[str, NDArray[Any]]
    config: dict[str, Any]  # all that made them, including the sizes of the network
    command: str


def weights_path(kind: str, chosen: Path | None) -> Path:
    """The file of a user's choice, which may be a folder of `cosim train`, or the shipped one."""
    path = chosen or SHIPPED
    return path / f"{kind}.safetensors" if path.is_dir() else path


def save_weights(weights: Weights, path: Path) -> None:
    about = dict(format=FORMAT, kind=weights.kind, config=weights.config, command=weights.command)  # noqa: C408
    with replacing(path) as unfinished:
        unfinished.write_bytes(save(dict(weights.arrays), {"cosim": json.dumps(about)}))


def load_weights(kind: str, chosen: Path | None) -> Weights:
    path = weights_path(kind, chosen)
    remedy = f"Give a file from `cosim train {kind}`, or leave the key unset for the shipped one"
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()["cosim"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise CosimError(f"Cannot read the weights {path}: {error}. {remedy}") from None
    except (KeyError, TypeError):
        raise CosimError(f"{path} holds no weights of cosim. {remedy}") from None
    if about["format"] > FORMAT:
        raise CosimError(f"{path} was written by a later cosim; upgrade to read it")
    if about["kind"] != kind:
        raise CosimError(f"{path} holds weights for {about['kind']}, not {kind}. {remedy}")
    return Weights(kind, arrays, about["config"], about["command"])


def load_fitting(kind: str, chosen: Path | None, fit: Callable[[Weights], Fitted]) -> Fitted:
    """What `fit` makes of the weights. If it stumbles over them, they are refused."""
    weights, path = load_weights(kind, chosen), weights_path(kind, chosen)
    if not all(np.isfinite(array).all() for array in weights.arrays.values()):
        raise CosimError(f"{path} holds weights that are not finite. Train them again")
    try:
        return fit(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise CosimError(
            f"The weights {path} do not fit this version's {kind} "
            f"({type(error).__name__}: {' '.join(str(error).split())[:300]}). Make new ones with "
            f"`cosim train {kind}`, or leave the key unset for the shipped ones"
        ) from None
