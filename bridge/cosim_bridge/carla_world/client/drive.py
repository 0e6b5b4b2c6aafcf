"""Owning a simulation: load a town, fill it with traffic and tick it."""

import contextlib
import math
from itertools import islice

import carla
import numpy as np

from cosim_bridge.carla_world.client.fleet import Fleet
from cosim_bridge.carla_world.client.link import Link, Stopped
from cosim_bridge.carla_world.client.scenery import read_scene
from cosim_bridge.carla_world.client.server import ROLE, configure, connect, new_client, restore
from cosim_bridge.carla_world.client.traffic_manager import TrafficManager
from cosim_bridge.carla_world.messages import Job, Notice, Place, SimulationSettings, Stage
from cosim_protocol.errors import CosimError

LONGEST_TICK_S = 0.05  # what Traffic Manager's controller is tuned for
PATIENCE = 0.1  # the share of a step's timeout after which Traffic Manager counts as stuck
RESTARTING = "Traffic Manager is stuck; the run goes on, but its seed will not repeat this traffic"
MAP_ALIASES = {"town10": "town10hd"}


def drive(job: Job, link: Link) -> None:
    """Run to the end and clean up. After a fault, a new process cleans up instead."""
    client, traffic, place = _resume(job, job.place, link) if job.place else _begin(job, link)
    with contextlib.suppress(Stopped):
        _run(client, traffic, place, job, link)
    if traffic.stuck:
        link.post(Notice(RESTARTING))
        link.become(job.model_copy(update={"original": link.original, "place": place}))
    traffic.shut_down()
    restore(client, link.original or {})


def _ticks_per_step(job: Job) -> int:
    return math.ceil(job.world.step_s / LONGEST_TICK_S - 1e-9)


def _begin(job: Job, link: Link) -> tuple[carla.Client, TrafficManager, Place]:
    client = connect(job.carla, link)
    town = _map_name(client, job.world.town)
    lockstep: SimulationSettings = {
        "synchronous_mode": True,
        "fixed_delta_seconds": job.world.step_s / _ticks_per_step(job),
        "no_rendering_mode": not job.carla.rendering,
        "substepping": True,
        "max_substep_delta_time": 0.01,
        "max_substeps": 10,
    }
    link.send(Stage(f"loading {town}", job.carla.load_timeout_s))
    client.set_timeout(job.carla.load_timeout_s)
    found = client.get_world().get_settings()
    link.taking_over({name: getattr(found, name) for name in lockstep})
    configure(client.get_world(), lockstep)
    world = client.load_world(town, reset_settings=False)  # even if loaded, to start repeatably
    world.tick()  # the environment objects are listed once the level has ticked
    roads = world.get_map()
    scene = read_scene(world, roads, job.carla)

    link.post(Stage("spawning vehicles", job.carla.load_timeout_s))
    rng = np.random.default_rng(job.world.traffic_seed)
    traffic = TrafficManager(client, job.carla.timeout_s * PATIENCE, int(rng.integers(2**31)))
    actor_ids = _spawn(client, traffic, roads, job.vehicles, rng)
    link.post(scene)
    warm_up_ticks = _ticks_per_step(job) * round(job.carla.warm_up_s / job.world.step_s)
    return client, traffic, Place(actor_ids, tick=-warm_up_ticks)


def _resume(job: Job, place: Place, link: Link) -> tuple[carla.Client, TrafficManager, Place]:
    """Go on where a stuck process left off. The server has stood still meanwhile."""
    link.post(Stage("restarting Traffic Manager", job.carla.load_timeout_s))
    client = new_client(job.carla, job.carla.timeout_s)
    traffic = TrafficManager(client, job.carla.timeout_s * PATIENCE)
    for vehicle in client.get_world().get_actors(place.actor_ids):
        vehicle.set_autopilot(True, traffic.port)
    return client, traffic, place


def _run(client: carla.Client, traffic: TrafficManager, place: Place, job: Job, link: Link) -> None:
    """Tick and sample, keeping `place` up to date, until the end or until `traffic` is stuck."""
    fleet, ticks = Fleet(client.get_world(), job.vehicles), _ticks_per_step(job)
    for actor_id in place.actor_ids:
        fleet.enrol(actor_id)
    client.set_timeout(job.carla.timeout_s)
    driving = Stage("driving", job.carla.timeout_s)
    link.send(driving)
    while place.tick < ticks * job.steps and not traffic.stuck:
        snapshot = traffic.tick()
        if place.tick >= ticks and snapshot.frame != place.frame + 1:
            raise CosimError(
                "Another client ticked CARLA or changed its settings, so the steps are no longer "
                "evenly spaced. Let only one client control the server."
            )
        place.tick, place.frame = place.tick + 1, snapshot.frame
        if place.tick % ticks == 0:
            link.send(fleet.frame(snapshot) if place.tick > 0 else driving)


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
) -> list[int]:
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
    return actor_ids


def _base_type(model: carla.ActorBlueprint) -> str:
    known = model.has_attribute("base_type")
    return str(model.get_attribute("base_type").as_str()).lower() if known else ""
