"""Reaching a server, and leaving it as it was found."""

import time
from contextlib import suppress

import carla

from cosim_bridge.carla_world.client.link import Link
from cosim_bridge.carla_world.messages import GRACE_S, Health, Job, SimulationSettings, Stage
from cosim_bridge.carla_world.settings import CarlaSettings
from cosim_protocol.errors import CosimError

ROLE = "cosim"  # marks our vehicles, so that any client of ours can remove them
# A build from the release's source calls itself by the release's commit.
VERSIONS = ("0.9.16", "294096e")
OWNER_TICK_S = 3.0  # a synchronous server that stands still for this long has no owner
RETRY_S = 0.25


class NotReady(Exception):
    """Why the last attempt failed."""


def connect(settings: CarlaSettings, link: Link) -> carla.Client:
    """Wait until the server has shown a frame."""
    start = time.monotonic()
    deadline = start + settings.connect_timeout_s
    while True:
        now = time.monotonic()
        # Short attempts notice a server soon, and later, longer ones suit a slow one.
        attempt_s = max(1.0, min(now - start, settings.timeout_s, deadline - now))
        link.send(Stage("connecting", 8 * attempt_s + 2 * OWNER_TICK_S, connected=False))
        try:
            return _ready_client(settings, attempt_s)
        except NotReady as reason:
            if time.monotonic() + RETRY_S > deadline:
                raise CosimError(
                    f"CARLA at {settings.address} was not ready within "
                    f"{settings.connect_timeout_s:g} s (carla.connect_timeout_s): {reason}"
                ) from None
        time.sleep(RETRY_S)


def new_client(settings: CarlaSettings, timeout_s: float) -> carla.Client:
    """Always a new one: a client that has failed to connect never recovers."""
    settings.knock(timeout_s)
    client = carla.Client(*settings.host_and_port, worker_threads=1)  # keeps frames in order
    client.set_timeout(timeout_s)
    return client


def _ready_client(settings: CarlaSettings, timeout_s: float) -> carla.Client:
    try:
        client = new_client(settings, timeout_s)
    except OSError as error:
        raise NotReady(
            f"nothing is listening there ({error.strerror or error}). Start the server or "
            "correct the address. A server that exits at once usually lacks Vulkan."
        ) from None
    try:
        _check_version(client, settings)
        client.get_available_maps()  # unlike the version, this needs the game thread
    except RuntimeError:
        raise NotReady("the port is open, but no CARLA answers. Look at its log.") from None
    try:
        _await_frame(client.get_world(), settings, timeout_s)
    except RuntimeError:
        stream_port = settings.host_and_port[1] + 1
        raise NotReady(
            f"it answers, but no frame arrives. Its stream port (usually {stream_port}) must be "
            "reachable under the number that the server itself uses, so do not remap it."
            + " The simulation's owner must also be ticking it."
            * settings.attach
        ) from None
    return client


def _check_version(client: carla.Client, settings: CarlaSettings) -> None:
    ours, theirs = client.get_client_version(), client.get_server_version()
    same = ours == theirs or (ours.startswith(VERSIONS) and theirs.startswith(VERSIONS))
    if settings.check_version and not same:
        raise CosimError(
            f"CARLA at {settings.address} is version {theirs}, but the client library is {ours}, "
            f"and mixed versions crash. Run a {ours} server, or, for a compatible build of your "
            "own, set carla.check_version=false."
        )


def _await_frame(world: carla.World, settings: CarlaSettings, timeout_s: float) -> None:
    if settings.attach or not world.get_settings().synchronous_mode:
        world.wait_for_tick(timeout_s)
        return
    try:
        world.wait_for_tick(OWNER_TICK_S)
    except RuntimeError:
        world.tick(timeout_s)  # left synchronous by a client that is gone
    else:
        raise CosimError(
            f"Another client is ticking CARLA at {settings.address}, and loading a town would end "
            "its simulation. Stop that client, or observe its vehicles with carla.attach=true."
        )


def configure(world: carla.World, changes: SimulationSettings) -> None:
    settings = world.get_settings()
    for name, value in changes.items():
        setattr(settings, name, value)
    world.apply_settings(settings)


def restore(client: carla.Client, original: SimulationSettings) -> None:
    """Remove our vehicles and put the settings back. Traffic Manager must have ended."""
    world = client.get_world()
    if world.get_settings().synchronous_mode:
        if not world.get_snapshot().frame:
            # A new client misses the frame of a tick that is made before its stream is open.
            with suppress(RuntimeError):
                world.tick(1.0)
        world.tick()  # actors are known only from a frame
    vehicles = world.get_actors().filter("vehicle.*")
    ours = [vehicle.id for vehicle in vehicles if vehicle.attributes.get("role_name") == ROLE]
    client.apply_batch_sync([carla.command.DestroyActor(actor_id) for actor_id in ours])
    configure(world, original)


def rescue(job: Job, link: Link) -> None:
    """Report the server's health, and restore it if a failed client had taken it over."""
    link.post(Stage("cleaning up", 2 * job.carla.timeout_s + GRACE_S))
    try:
        client = new_client(job.carla, job.carla.timeout_s)
        client.get_available_maps()
        if job.original is not None:
            restore(client, job.original)
    except (RuntimeError, TimeoutError):
        link.post(Health.SILENT)
    except OSError:
        link.post(Health.GONE)
    else:
        link.post(Health.ANSWERS)
