"""The optional lane prior: the nearest lane centre that runs the vehicle's way."""

from collections.abc import Sequence

import numpy as np

from cosim_protocol.arrays import Floats

TURN_M = 5.0  # a radian of difference in direction counts as this much distance
FARTHEST_M = 6.0


class Lanes:
    def __init__(self, centre_lines_m: Sequence[Floats]) -> None:
        """Each line is (points, 2), in driving direction, with points about 1 m apart."""
        from scipy.spatial import KDTree  # slow to import, and seldom needed

        pieces = []
        for line_m in centre_lines_m:
            steps_m = np.diff(line_m, axis=0)
            lengths_m = np.linalg.norm(steps_m, axis=1)
            real = lengths_m > 1e-3
            directions = steps_m[real] / lengths_m[real, None]
            angles = np.unwrap(np.arctan2(directions[:, 1], directions[:, 0]))
            bends = np.gradient(angles) / lengths_m[real] if len(angles) > 1 else 0 * angles
            middles_m = (line_m[1:] + line_m[:-1])[real] / 2
            pieces.append(np.column_stack([middles_m, directions, bends]))
        self._pieces = np.concatenate(pieces)
        self._tree = KDTree(self._pieces[:, :4] * (1, 1, TURN_M, TURN_M))

    def features(self, position_m: Floats, heading: Floats, scale_m: Floats) -> Floats:
        """(F, 5): the offset along and across, the lane's direction and bend, and 1; or zeros."""
        position_m = np.nan_to_num(position_m)
        distance_m, nearest = self._tree.query(np.hstack([position_m, TURN_M * heading]))
        x_m, y_m, ux, uy, bend = self._pieces[nearest].T
        aside = ((y_m - position_m[:, 1]) * ux - (x_m - position_m[:, 0]) * uy) / scale_m
        cos, sin = ux * heading[:, 0] + uy * heading[:, 1], uy * heading[:, 0] - ux * heading[:, 1]
        columns = [-aside * sin, aside * cos, 5 * sin, 8 * bend, np.ones(len(sin))]
        features: Floats = np.column_stack(columns) * (distance_m < FARTHEST_M)[:, None]
        return features
