"""Owning a simulation: load a town, fill it with traffic and tick it."""

import contextlib
import math
from itertools import islice

import carla
import numpy as np

from cosim_bridge.carla_world.client.fleet import Fleet
from cosim_bridge.carla_world.client.link import Link, Stopped
from cosim_bridge.carla_world.client.scenery import read_scene
from cosim_bridge.carla_world.client.server import ROLE, configure, connect, restore
from cosim_bridge.carla_world.client.traffic_manager import TrafficManager
from cosim_bridge.carla_world.messages import Job, Notice, ServerSettings, Stage
from cosim_protocol.errors import CosimError

LONGEST_TICK_S = 0.05  # what Traffic Manager's controller is tuned for
MAP_ALIASES = {"town10": "town10hd"}


def drive(job: Job, link: Link) -> None:
    """Run to the end and clean up. After a fault, a new process cleans up instead."""
    client = connect(job.carla, link)
    town = _map_name(client, job.world.town)
    ticks = math.ceil(job.world.step_s / LONGEST_TICK_S - 1e-9)
    lockstep: ServerSettings = {
        "synchronous_mode": True,
        "fixed_delta_seconds": job.world.step_s / ticks,
        "no_rendering_mode": not job.carla.rendering,
        "substepping": True,
        "max_substep_delta_time": 0.01,
        "max_substeps": 10,
    }
    link.send(Stage(f"loading {town}", job.carla.load_timeout_s))
    client.set_timeout(job.carla.load_timeout_s)
    found = client.get_world().get_settings()
    original = {name: getattr(found, name) for name in lockstep}
    link.taking_over(original)
    configure(client.get_world(), lockstep)
    client.load_world(town, reset_settings=False)  # even if loaded, for a repeatable start

    rng = np.random.default_rng(job.world.traffic_seed)
    traffic = TrafficManager(client, int(rng.integers(2**31)))
    with contextlib.suppress(Stopped):
        traffic.tick()  # the environment objects are listed once the level has ticked
        roads = client.get_world().get_map()
        scene = read_scene(client.get_world(), roads, job.carla)
        link.send(spawning := Stage("spawning vehicles", job.carla.load_timeout_s))
        fleet = _spawn(client, traffic, roads, job.vehicles, rng)
        for _ in range(ticks * round(job.carla.warm_up_s / job.world.step_s)):
            link.send(spawning)  # a sign of life
            traffic.tick()
        link.send(scene)
        client.set_timeout(job.carla.timeout_s)
        _sample(traffic, fleet, ticks, job, link)
    traffic.shut_down()
    restore(client, original)


def _map_name(client: carla.Client, town: str) -> str:
    names = sorted(path.rpartition("/")[2] for path in client.get_available_maps())
    wanted = town.rpartition("/")[2].lower()
    for name in names:
        if name.lower() == MAP_ALIASES.get(wanted, wanted):
            return str(name)
    raise CosimError(f"CARLA has no map '{town}'. Set world.town to one of: {', '.join(names)}.")


def _spawn(
    client: carla.Client,
    traffic: TrafficManager,
    roads: carla.Map,
    vehicles: int,
    rng: np.random.Generator,
) -> Fleet:
    world, command = client.get_world(), carla.command
    models = sorted(world.get_blueprint_library().filter("vehicle.*"), key=lambda b: b.id)
    cars = [model for model in models if _base_type(model) == "car"] or models
    for car in cars:
        car.set_attribute("role_name", ROLE)
    points = roads.get_spawn_points()
    untried = iter(rng.permutation(len(points)))
    autopilot = command.SetAutopilot(command.FutureActor, True, traffic.port)
    actor_ids: list[int] = []
    while batch := list(islice(untried, vehicles - len(actor_ids))):
        spawns = [
            command.SpawnActor(cars[rng.integers(len(cars))], points[point]).then(autopilot)
            for point in batch
        ]
        # Only the synchronous batch call starts the autopilot.
        actor_ids += [done.actor_id for done in client.apply_batch_sync(spawns) if not done.error]
    if len(actor_ids) < vehicles:
        raise CosimError(
            f"{roads.name} has room for only {len(actor_ids)} of {vehicles} vehicles. "
            "Lower world.vehicles, or choose a larger town."
        )
    fleet = Fleet(vehicles)
    for vehicle in world.get_actors(actor_ids):
        fleet.enrol(vehicle)
    return fleet


def _base_type(model: carla.ActorBlueprint) -> str:
    known = model.has_attribute("base_type")
    return str(model.get_attribute("base_type").as_str()).lower() if known else ""


def _sample(traffic: TrafficManager, fleet: Fleet, ticks: int, job: Job, link: Link) -> None:
    link.send(Stage("driving", job.carla.timeout_s))
    was_present, previous = np.ones(fleet.rows, bool), None
    for step in range(job.steps):
        for _ in range(ticks):
            snapshot = traffic.tick()
        if previous is not None and snapshot.frame != previous + ticks:
            raise CosimError(
                f"Another client ticked CARLA or changed its settings before step {step}, so the "
                "steps are no longer evenly spaced. Let only one client control the server."
            )
        frame = fleet.frame(snapshot)
        for vehicle in np.flatnonzero(was_present & ~frame.present):
            link.send(Notice(f"vehicle {vehicle} was removed, and leaves the run at step {step}"))
        link.send(frame)
        was_present, previous = frame.present, snapshot.frame
