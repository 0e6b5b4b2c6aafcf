"""CARLA's Traffic Manager in lockstep with the server."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait

import carla

# Traffic Manager and `tick` can miss each other's wake-ups, and then both wait for ever, holding
# a process-wide lock. A pause before each tick makes that rarer.
PAUSE_S = 0.002


class TrafficManager:
    def __init__(self, client: carla.Client, patience_s: float, seed: int | None = None) -> None:
        with socket.socket() as probe:  # its usual port, 8000, is often taken
            probe.bind(("", 0))
            self.port: int = probe.getsockname()[1]
        self.stuck = False  # if so, only a new process can go on
        self._patience_s = patience_s
        self._ticker = ThreadPoolExecutor(1)
        self._world = client.get_world()
        self._manager = client.get_trafficmanager(self.port)
        self._manager.set_synchronous_mode(True)
        if seed is not None:  # seeding also resets the traffic lights
            self._manager.set_random_device_seed(seed)

    def tick(self) -> carla.WorldSnapshot:
        """The next frame, even if Traffic Manager gets stuck on it."""
        time.sleep(PAUSE_S)
        before, arrived = self._world.get_snapshot().frame, False
        ticking = self._ticker.submit(self._world.tick)
        while not wait([ticking], self._patience_s).done:
            if arrived:
                self.stuck = True
                break
            arrived = self._world.get_snapshot().frame > before
        else:
            ticking.result()
        return self._world.get_snapshot()

    def shut_down(self) -> None:
        self._manager.shut_down()
