"""What results must know of a built-in agent that has a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from cosim_protocol.briefing import NominalSensors


class LearnedAgent(ABC):
    """Its network corrects a filter, but does harm far from the noise that it was trained for."""

    weights_kind: ClassVar[str]
    reads_lanes: ClassVar = False
    trusted_noise_ratios: ClassVar[tuple[float, float]]  # to the noise of the training

    @staticmethod
    @abstractmethod
    def noise_m(sensors: NominalSensors) -> float:
        """The one figure that sets the scale of the network's inputs."""

    @classmethod
    def trusts(cls, weights_config: Mapping[str, Any], sensors: NominalSensors) -> bool:
        trained_for = NominalSensors(**weights_config.get("sensors", {}))
        least, most = cls.trusted_noise_ratios
        return least <= cls.noise_m(sensors) / cls.noise_m(trained_for) <= most
