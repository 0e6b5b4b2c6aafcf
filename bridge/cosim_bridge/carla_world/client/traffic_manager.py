"""CARLA's Traffic Manager in lockstep with the server."""

import socket
import time

import carla

# Traffic Manager can miss the wake-up that a tick sends it, and `tick` then waits for ever.
# A pause before each tick makes that rare.
PAUSE_S = 0.002


class TrafficManager:
    def __init__(self, client: carla.Client, seed: int) -> None:
        with socket.socket() as probe:  # its usual port, 8000, is often taken
            probe.bind(("", 0))
            self.port: int = probe.getsockname()[1]
        self._world = client.get_world()
        self._manager = client.get_trafficmanager(self.port)
        self._manager.set_synchronous_mode(True)
        self._manager.set_random_device_seed(seed)

    def tick(self) -> carla.WorldSnapshot:
        time.sleep(PAUSE_S)
        self._world.tick()
        return self._world.get_snapshot()

    def shut_down(self) -> None:
        self._manager.shut_down()
