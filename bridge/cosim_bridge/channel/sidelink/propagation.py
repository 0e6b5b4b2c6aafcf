"""The power with which each vehicle hears each other one: path loss, blockage and shadowing."""

import math
from collections.abc import Sequence

import numpy as np

from cosim_bridge.channel.sidelink import path_loss
from cosim_bridge.channel.sidelink.settings import SidelinkSettings
from cosim_bridge.sight import Line, Sight
from cosim_bridge.worlds.base import Frame
from cosim_protocol.arrays import Bools, Floats
from cosim_protocol.draws import normal_pairs, run_keys

# By `Line`: clear, behind a vehicle, behind a building.
SHADOWING_DB = np.array([3.0, 3.0, 4.0])
DECORRELATION_M = np.array([10.0, 13.0, 13.0])
NEAREST_M = 1.0


def from_db(level_db: Floats) -> Floats:
    return np.exp(level_db * (math.log(10) / 10))


class Propagation:
    """Each pair has two standard normal processes, for its shadowing and for its blockage.

    s <- ρ s + sqrt(1 - ρ²) w with ρ = exp(-Δd / decorrelation), where Δd is the distance that the
    two vehicles together have moved. Call `advance` in every step.
    """

    def __init__(
        self, settings: SidelinkSettings, sight: Sight, seed: int, runs: Sequence[int], count: int
    ) -> None:
        self._settings = settings
        self._sight = sight
        self._keys = run_keys(seed, runs, "shadowing")[:, None]
        self._position_m = np.full((count, 2), np.nan)
        self._find_pairs(np.zeros(count, np.bool_))
        self._fading = np.zeros((len(runs), 0, 2))

    def advance(self, step: int, frame: Frame) -> None:
        if (frame.present != self._present).any():
            self._carry_over(frame)
        one, other = self._one, self._other
        self._line = self._sight.between_vehicles(frame, np.inf).take(self._pair)
        moved_m = np.hypot(*(frame.position_m - self._position_m).T)
        moved_m[np.isnan(moved_m)] = np.inf
        self._position_m = frame.position_m.copy()
        if self._settings.shadowing:
            kept = np.exp(-(moved_m[one] + moved_m[other]) / DECORRELATION_M.take(self._line))[
                :, None
            ]
            self._fading *= kept
            self._fading += np.sqrt(1 - kept**2) * normal_pairs(self._keys, step, one, other)

    def received_mw(self) -> Floats:
        """(R, N, N) and symmetric; 0 from a vehicle to itself and to one that is absent."""
        settings = self._settings
        radiated_dbm = settings.power_dbm + 2 * settings.antenna_gain_db
        count = len(self._present)
        power_mw = np.zeros((len(self._keys), count, count))
        power_mw.reshape(-1, count**2)[:, self._pair] = from_db(radiated_dbm - self._loss_db())
        return power_mw + power_mw.transpose(0, 2, 1)

    def _loss_db(self) -> Floats:
        settings, line = self._settings, self._line
        frequency_ghz, antenna_m = settings.frequency_ghz, settings.antenna_height_m
        x_m, y_m = self._position_m.T
        dx_m, dy_m = x_m[self._one] - x_m[self._other], y_m[self._one] - y_m[self._other]
        distance_m = np.maximum(np.sqrt(dx_m**2 + dy_m**2), NEAREST_M)
        loss_db: Floats = SHADOWING_DB.take(line) * self._fading[..., 0]
        if settings.path_loss == "winner-b1":
            open_db = path_loss.winner_b1_db(distance_m, frequency_ghz, antenna_m)
        else:
            open_db = path_loss.urban_clear_db(distance_m, frequency_ghz)
            blocked = np.flatnonzero(line == Line.VEHICLE.value)
            heights_m = antenna_m, settings.blocker_height_m
            mean_db, deviation_db = path_loss.blockage_db(distance_m[blocked], *heights_m)
            extra_db = mean_db + deviation_db * self._fading[:, blocked, 1]
            loss_db[:, blocked] += np.maximum(extra_db, 0)
        walled_db = path_loss.urban_behind_building_db(distance_m, frequency_ghz)
        return loss_db + np.where(
            line == Line.BUILDING.value, np.maximum(walled_db, open_db), open_db
        )

    def _carry_over(self, frame: Frame) -> None:
        """Keep the processes of the pairs that stay, as vehicles come and go."""
        was_present, present = self._present, frame.present
        staying = self._fading[:, present[self._one] & present[self._other]]
        self._find_pairs(present)
        self._fading = np.zeros((len(self._keys), len(self._one), 2))
        self._fading[:, was_present[self._one] & was_present[self._other]] = staying

    def _find_pairs(self, present: Bools) -> None:
        self._present = present
        ids = np.flatnonzero(present)
        self._one, self._other = (ids[places] for places in np.triu_indices(len(ids), 1))
        self._pair = self._one * len(present) + self._other  # its place in a flat (N, N) table
