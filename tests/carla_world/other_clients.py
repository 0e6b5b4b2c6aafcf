"""CARLA clients that share no code with the bridge.

python -m tests.carla_world.other_clients probe PORT
python -m tests.carla_world.other_clients own PORT [OPTIONS]
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import time

import carla


def probe(client, _options):
    world = client.get_world()
    settings = world.get_settings()
    if settings.synchronous_mode:
        # The frame of a tick is missed if the client has not yet subscribed to the stream.
        for _ in range(10):
            with contextlib.suppress(RuntimeError):
                world.tick(3)
                break
    else:
        world.wait_for_tick()
    assert world.get_snapshot().frame > 0
    state = {name: getattr(settings, name) for name in dir(settings) if name[0] != "_"}
    print(json.dumps(state | {"vehicles": len(world.get_actors().filter("vehicle.*"))}))


def own(client, options):
    """Drive five vehicles until SIGTERM, and log every frame to truth.jsonl.

    SIGUSR1 replaces the first vehicle by a new one, and SIGUSR2 reloads the map.
    """
    signals = []
    for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda number, _: signals.append(number))
    world, command = client.get_world(), carla.command
    original, settings = world.get_settings(), world.get_settings()
    if options.step_s:
        settings.synchronous_mode, settings.fixed_delta_seconds = True, options.step_s
        world.apply_settings(settings)
    points = iter(world.get_map().get_spawn_points()[::3])
    model = world.get_blueprint_library().find("vehicle.audi.a2")

    def spawn():
        vehicle = world.spawn_actor(model, next(points))
        vehicle.apply_control(carla.VehicleControl(throttle=0.5, steer=0.2))
        return vehicle

    vehicles = [spawn() for _ in range(5)]
    centre = vehicles[0].bounding_box.location
    with open("truth.jsonl", "w", buffering=1) as truth:  # noqa: PTH123
        for tick in itertools.count():
            time.sleep(0.005)
            world.tick() if settings.synchronous_mode else world.wait_for_tick()
            snapshot = world.get_snapshot()
            actors = filter(None, (snapshot.find(vehicle.id) for vehicle in vehicles))
            at = {a.id: a.get_transform().transform(carla.Location(centre)) for a in actors}
            centres = {actor_id: [point.x, point.y] for actor_id, point in at.items()}
            print(json.dumps([snapshot.timestamp.elapsed_seconds, centres]), file=truth)
            if tick == 20:
                print("driving", flush=True)
            if signal.SIGUSR1 in signals:
                signals.clear()
                vehicles.append(spawn())
                vehicles[0].destroy()
            elif signals:
                break
    if signal.SIGUSR2 in signals:
        world = client.reload_world(False)
    else:
        client.apply_batch_sync([command.DestroyActor(vehicle) for vehicle in vehicles])
    world.apply_settings(original)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("role", choices=["probe", "own"])
    parser.add_argument("port", type=int)
    parser.add_argument("--step-s", type=float, help="unset: the server runs freely")
    options = parser.parse_args()
    client = carla.Client("127.0.0.1", options.port, 1)
    client.set_timeout(60)
    {"probe": probe, "own": own}[options.role](client, options)
    print(end="", flush=True)
    os._exit(0)
