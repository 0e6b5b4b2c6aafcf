"""Turns snapshots into frames."""

import carla
import numpy as np

from cosim_bridge.worlds.base import DEFAULT_SIZE_M, Frame

LEAST_SIZE_M = 0.1  # CARLA gives some vehicles boxes of no width


class Fleet:
    """Vehicles in the order of their enrolment, which gives each its row."""

    def __init__(self, world: carla.World, rows: int) -> None:
        self._world = world
        self.rows = rows
        self.actor_ids: list[int] = []
        self._size_m = np.full((rows, 2), np.nan)
        self._centre_m = np.zeros(rows, complex)  # of the body, in the vehicle's own frame

    def enrol(self, actor_id: int) -> None:
        row, vehicle = len(self.actor_ids), self._world.get_actor(actor_id)
        self.actor_ids.append(actor_id)
        if vehicle is None:  # already removed
            return
        box = vehicle.bounding_box  # each access costs a call
        size_m = 2 * np.abs([box.extent.x, box.extent.y])
        self._size_m[row] = np.where(size_m >= LEAST_SIZE_M, size_m, DEFAULT_SIZE_M)
        self._centre_m[row] = complex(box.location.x, -box.location.y)

    def frame(self, snapshot: carla.WorldSnapshot) -> Frame:
        """Only the snapshot can be trusted: a removed actor claims to be alive at the origin."""
        state = np.full((self.rows, 5), np.nan)
        for row, actor_id in enumerate(self.actor_ids):
            if (actor := snapshot.find(actor_id)) is not None:
                pose, velocity = actor.get_transform(), actor.get_velocity()
                at = pose.location
                state[row] = at.x, -at.y, velocity.x, -velocity.y, -pose.rotation.yaw
        absent = ~np.isfinite(state).all(axis=1, keepdims=True)
        state = np.where(absent, np.nan, state)
        offset_m = self._centre_m * np.exp(1j * np.radians(state[:, 4]))
        return Frame(
            position_m=state[:, :2] + np.column_stack([offset_m.real, offset_m.imag]),
            velocity_mps=state[:, 2:4].copy(),
            yaw_deg=state[:, 4].copy(),
            size_m=np.where(absent, np.nan, self._size_m),
        )
