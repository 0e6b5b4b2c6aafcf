"""The lockstep loop under every way of running: live, in a batch, and in training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cosim.scenario import Scenario
from cosim_bridge.channel.exchange import Exchange
from cosim_bridge.channel.packets import Packets
from cosim_bridge.channel.radio import Radio
from cosim_bridge.sensors import Sensors
from cosim_bridge.sight import Line, Sight, padded_ids, within
from cosim_bridge.worlds.base import Frame, World
from cosim_protocol.arrays import Bools, Floats
from cosim_protocol.draws import key_of
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimates, Fleet, Inbox, Observations, Seats


@dataclass
class StepRecord:
    frame: Frame  # the truth
    observations: Observations
    estimates: Estimates
    links: Bools  # (R, N, M) the `observations.neighbours` that sent to each vehicle
    packets: Packets  # booked in this step, whenever they were offered
    load: Floats  # (R,) of the channel

    @property
    def error_m(self) -> Floats:
        """(R, N), NaN for an absent vehicle or a missing estimate."""
        error_m: Floats = np.linalg.norm(self.estimates.position_m - self.frame.position_m, axis=-1)
        return error_m


def seats_for(seed: int, runs: Sequence[int], vehicles: int) -> Seats:
    """Every vehicle of these runs, each with a seed of its own: a hash of the scenario's."""
    # 48 bits, so that a language whose numbers are doubles holds a seed exactly.
    seeds = [[key_of(seed, run, "agent", v) >> 16 for v in range(vehicles)] for run in runs]
    return Seats(np.arange(vehicles), np.array(seeds, dtype=np.uint64))


class Simulator:
    """Runs of one scenario on one world, side by side. `runs` are their numbers."""

    def __init__(self, scenario: Scenario, world: World, runs: Sequence[int] = (0,)) -> None:
        self.scenario = scenario
        self.world = world
        self.runs = runs
        self.seats = seats_for(scenario.seed, runs, world.vehicles)
        step_s, seed, channel = scenario.world.step_s, scenario.seed, scenario.channel
        self._sight = Sight(world.scene)
        self._sensors = Sensors(scenario.sensors, step_s, seed, runs, world.vehicles)
        self._radio = Radio(channel, self._sight, step_s, seed, runs)
        self._exchange = Exchange(
            self._radio, step_s, channel.deadline_s, scenario.links.request_bytes
        )
        self._step = -1
        self._present = np.zeros(world.vehicles, np.bool_)

    def run(self, fleet: Fleet) -> Iterator[StepRecord]:
        """Every step of the world. Afterwards, `close` gives the rest of the ledger."""
        for frame in self.world.frames():
            fleet.observe(*self.begin_step(frame))
            yield self.finish_step(fleet)

    def begin_step(self, frame: Frame) -> tuple[Observations, Inbox]:
        """What the fleet must `observe` before `finish_step`."""
        self._step += 1
        step, channel = self._step, self.scenario.channel
        range_m = self.scenario.sensors.range_m
        in_sight = self._sight.between_vehicles(frame, range_m) == Line.CLEAR
        sensed = padded_ids(in_sight)
        if not channel.line_of_sight:
            neighbours = padded_ids(within(frame, channel.reach_m))
        elif channel.reach_m == range_m:
            neighbours = sensed
        else:
            lines = self._sight.between_vehicles(frame, channel.reach_m)
            neighbours = padded_ids(lines == Line.CLEAR)
        poles = padded_ids(self._sight.to_poles(frame, range_m))

        present, was_present = frame.present, self._present
        self._frame, self._present = frame, present
        runs = len(self.runs)
        self._observations = Observations(
            step,
            present[None].repeat(runs, axis=0),
            (present & ~was_present)[None].repeat(runs, axis=0),
            *self._sensors.gnss(step, frame),
            *self._sensors.a2a(step, frame, sensed),
            *self._sensors.a2t(step, frame, self.world.scene.poles_m, poles),
            neighbours[None].repeat(runs, axis=0),
            self.scenario.links.price_at(step, self._radio.model.load),
        )
        return self._observations, self._exchange.begin_step(step, frame, neighbours)

    def finish_step(self, fleet: Fleet) -> StepRecord:
        for round_index in range(self.scenario.channel.rounds):
            if (offers := fleet.offer(round_index)) is not None:
                fleet.receive(self._exchange.carry(offers, round_index))
        estimates = fleet.estimate()
        if self._step == 0:
            _check_shapes(estimates, self.seats)
        return StepRecord(
            self._frame,
            self._observations,
            estimates,
            self._exchange.links,
            self._exchange.end_step(),
            self._radio.model.load.copy(),
        )

    def close(self) -> Packets:
        """The packets that no `StepRecord` held, among them those still in flight."""
        return self._exchange.close()


def _check_shapes(estimates: Estimates, seats: Seats) -> None:
    for name, last_axes in ("position_m", [2]), ("velocity_mps", [2]), ("covariance_m2", [2, 2]):
        given, shape = getattr(estimates, name, None), (*seats.shape, *last_axes)
        if not isinstance(given, np.ndarray) or given.shape != shape:
            raise CosimError(
                f"estimate() must return Estimates whose {name} is an array of the shape {shape}, "
                "with runs and vehicles first, and NaN for what is not known"
            )
