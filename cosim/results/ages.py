"""Age of information: how old the newest payload is that a vehicle holds from each neighbour."""

import numpy as np

from cosim.results.tables import Arrays
from cosim.simulator import StepRecord
from cosim_protocol.arrays import Ints
from cosim_protocol.fleet import EMPTY

NEVER = -1


class Ages:
    """Sampled when the vehicle estimates, over the neighbours in reach that it has ever heard."""

    def __init__(self, runs: int, vehicles: int) -> None:
        self._vehicles = vehicles
        # By run, receiver and sender, plus one column that EMPTY reaches and nothing writes.
        self._sent_step = np.full((runs, vehicles, vehicles + 1), NEVER, np.int32)
        self._has_heard = False

    def sample(self, record: StepRecord) -> Ints:
        """One key, age in steps × N + receiver, for each link. Call it in every step."""
        packets, seen = record.packets, record.observations
        if self._has_heard and seen.joined.any():
            self._sent_step[seen.joined] = NEVER
        if len(packets):
            whole = np.flatnonzero(np.isfinite(packets.message_latency_s) & ~packets.request)
            link = (packets.run[whole], packets.receiver[whole], packets.sender[whole])
            place = np.ravel_multi_index(link, self._sent_step.shape)
            np.maximum.at(self._sent_step.ravel(), place, packets.step[whole].astype(np.int32))
            self._has_heard = True
        if not self._has_heard:
            return np.empty(0, np.int64)
        receiver, slot = np.nonzero(seen.neighbours[0] != EMPTY)  # the same in every run
        sent_step = self._sent_step[:, receiver, seen.neighbours[0, receiver, slot]]
        age_steps = seen.step - sent_step.astype(np.int64)
        keys: Ints = (age_steps * self._vehicles + receiver)[sent_step != NEVER]
        return keys

    def counted(self, samples: list[Ints]) -> Arrays:
        keys, count = np.unique(np.concatenate(samples), return_counts=True)
        age_steps, vehicle = np.divmod(keys, self._vehicles)
        return {"vehicle": vehicle, "age_steps": age_steps, "count": count}
