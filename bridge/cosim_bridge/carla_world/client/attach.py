"""Observing a simulation that another client owns. Nothing here changes the server."""

import queue
import time
from collections.abc import Iterator
from itertools import chain, islice, pairwise

import carla
import numpy as np

from cosim_bridge.carla_world.client.fleet import Fleet
from cosim_bridge.carla_world.client.link import Link
from cosim_bridge.carla_world.client.scenery import read_scene
from cosim_bridge.carla_world.client.server import connect
from cosim_bridge.carla_world.messages import GRACE_S, Job, Notice, Stage
from cosim_bridge.worlds.base import Frame
from cosim_protocol.errors import CosimError

SAME_TIME_S = 1e-4  # the server adds up its time from float32 steps
POLL_S = 0.2


def observe(job: Job, link: Link) -> None:
    client = connect(job.carla, link)
    link.send(Stage("waiting for vehicles", job.carla.connect_timeout_s + GRACE_S))
    client.set_timeout(job.carla.load_timeout_s)
    _await_vehicles(client, job)
    world = client.get_world()
    roads = world.get_map()
    link.send(Stage(f"reading {roads.name}", job.carla.load_timeout_s))
    link.send(read_scene(world, roads, job.carla))
    link.send(Stage("observing", job.carla.timeout_s + GRACE_S))
    client.set_timeout(job.carla.timeout_s)
    for frame in islice(_frames(world, _snapshots(client, world, job), job, link), job.steps):
        link.send(frame)


def _await_vehicles(client: carla.Client, job: Job) -> None:
    deadline = time.monotonic() + job.carla.connect_timeout_s
    while not len(client.get_world().get_actors().filter("vehicle.*")):
        if time.monotonic() > deadline:
            raise CosimError(
                f"No vehicle appeared in CARLA at {job.carla.address} within "
                f"{job.carla.connect_timeout_s:g} s. Start your traffic, or unset carla.attach."
            )
        time.sleep(POLL_S)


def _snapshots(client: carla.Client, world: carla.World, job: Job) -> Iterator[carla.WorldSnapshot]:
    """Every frame from now on; `wait_for_tick` would miss those that come while we work."""
    arrivals: queue.SimpleQueue[carla.WorldSnapshot] = queue.SimpleQueue()
    world.on_tick(arrivals.put)
    heard = time.monotonic()
    while time.monotonic() - heard < job.carla.timeout_s:
        try:
            snapshot = arrivals.get(timeout=POLL_S)
        except queue.Empty:
            snapshot = None
        if (snapshot or client.get_world()).id != world.id:
            raise CosimError("The simulation's owner loaded another map, which ends this run.")
        if snapshot is not None:
            yield snapshot
            heard = time.monotonic()
    raise CosimError(
        f"No frame came from CARLA at {job.carla.address} for {job.carla.timeout_s:g} s: the "
        "server or its owner has stopped. If the owner only pauses, raise carla.timeout_s."
    )


def _frames(
    world: carla.World, snapshots: Iterator[carla.WorldSnapshot], job: Job, link: Link
) -> Iterator[Frame]:
    """One frame per step of simulated time, whatever the owner's own step is."""
    fleet, seen = Fleet(world, job.vehicles), set[int]()
    first, step_s = next(snapshots), job.world.step_s
    due_s = first.timestamp.elapsed_seconds
    for before, after in pairwise(chain([first, first], snapshots)):
        start_s, end_s = before.timestamp.elapsed_seconds, after.timestamp.elapsed_seconds
        if end_s - start_s > step_s + SAME_TIME_S:
            raise CosimError(
                f"Two of CARLA's frames lay {end_s - start_s:.3g} s apart, more than world.step_s "
                f"({step_s:g} s). Give the simulation a shorter fixed step, or raise world.step_s."
            )
        while due_s <= end_s + SAME_TIME_S:
            _enrol_newcomers(world, after, fleet, seen, link)
            if due_s >= end_s - SAME_TIME_S:
                yield fleet.frame(after)
            else:
                share = (due_s - start_s) / (end_s - start_s)
                yield _between(fleet.frame(before), fleet.frame(after), share)
            due_s += step_s


def _enrol_newcomers(
    world: carla.World, snapshot: carla.WorldSnapshot, fleet: Fleet, seen: set[int], link: Link
) -> None:
    new = sorted({actor.id for actor in snapshot} - seen)
    seen.update(new)
    vehicles = list(world.get_actors(new).filter("vehicle.*")) if new else []
    room = fleet.rows - len(fleet.actor_ids)
    for vehicle in vehicles[:room]:
        link.send(Notice(f"actor {vehicle.id} is vehicle {len(fleet.actor_ids)}"))
        fleet.enrol(vehicle.id)
    if ignored := len(vehicles[room:]):
        link.send(Notice(f"ignoring {ignored} more, since world.vehicles is {fleet.rows}"))


def _between(before: Frame, after: Frame, share: float) -> Frame:
    """Linear interpolation. A vehicle that either frame lacks is absent."""
    turn_deg = (after.yaw_deg - before.yaw_deg + 180) % 360 - 180
    return Frame(
        before.position_m + share * (after.position_m - before.position_m),
        before.velocity_mps + share * (after.velocity_mps - before.velocity_mps),
        before.yaw_deg + share * turn_deg,
        np.where(before.present[:, None], after.size_m, np.nan),
    )
