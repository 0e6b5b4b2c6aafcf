"""The stand-in's game thread. Each `rpc_` method answers the call of that name."""

import functools
import itertools
import math
import os
import time

import carla

from tests.carla_world.standin import wire
from tests.carla_world.standin.actors import MODELS, Actor

FAULTS = {
    "silent": "accept connections and never answer",
    "booting": "answer only `version` for the first 1.5 s",
    "silent-stream": "answer calls but publish no state",
    "remapped-stream": "announce a stream port that nothing listens on",
    "left-synchronous": "start in synchronous mode, as a crashed client leaves it",
    "wrong-payload": "publish a payload type that crashes the client",
    "no-objects": "have no environment objects",
    "crash-on-load": "exit when asked to load a map",
    "blocked-spawns": "refuse every fourth spawn",
    "flat-boxes": "give vehicles boxes of no width",
    "stuck-vehicle": "keep the first vehicle still, and run the clock ten times as fast",
    # These strike when vehicles have existed for `--after` frames.
    "hang": "stop answering",
    "crash": "exit",
    "failing-call": "fail a call that Traffic Manager's thread makes",
    "lose-vehicle": "remove the first vehicle, 20 frames earlier",
}
SPAWN_SPACING_M = 12
CONSTANT_ANSWERS = {
    "query_lights_state": [],
    "get_required_files": [],
    "get_vehicle_light_states": [],
    "is_traffic_manager_running": False,
    "add_traffic_manager_running": True,
    "destroy_traffic_manager": True,
}


@functools.cache
def spawn_points(opendrive):
    points = []
    for waypoint in carla.Map("", opendrive).generate_waypoints(2 * SPAWN_SPACING_M / 3):
        at, yaw = waypoint.transform.location, waypoint.transform.rotation.yaw
        spaced = (math.dist((at.x, at.y), point[0][:2]) >= SPAWN_SPACING_M for point in points)
        if not waypoint.is_junction and all(spaced):
            points.append(wire.transform(at.x, at.y, at.z, yaw))
    return points


class Simulator:
    def __init__(self, towns, options, publish):
        self.towns, self.options, self.publish = towns, options, publish
        self.faults = set(options.fault)
        self.settings = list(wire.DEFAULT_SETTINGS)
        self.settings[0] = "left-synchronous" in self.faults
        self.ids, self.spawns = itertools.count(1), itertools.count()
        self.frame = self.episode = 0
        self.booted = time.monotonic() + 1.5 * ("booting" in self.faults)
        self.start_episode(next(iter(towns)))

    @property
    def synchronous(self):
        return self.settings[0]

    @property
    def vehicles(self):
        return [a for a in self.actors.values() if a.description[1].startswith("vehicle.")]

    def struck(self, fault):
        after = self.options.after - 20 * (fault == "lose-vehicle")
        return fault in self.faults and self.traffic_frames >= after

    def answers(self, method):
        if "silent" in self.faults or self.struck("hang"):
            return False
        return method == "version" or time.monotonic() > self.booted

    def start_episode(self, name):
        self.name, self.loading = name, None
        self.episode += 1
        self.elapsed_s, self.traffic_frames, self.actors = 0.0, 0, {}
        self.rpc_spawn_actor([0, "spectator", []], wire.transform(0, 0, 50))

    def tick(self, wall_step_s=0.02):
        if self.loading:
            self.start_episode(self.loading)
        fixed, *step_s = self.settings[2]
        step_s = step_s[0] if fixed else wall_step_s
        self.frame += 1
        self.traffic_frames += bool(self.vehicles)
        if self.struck("crash"):
            os._exit(1)
        if self.struck("lose-vehicle"):
            self.faults.remove("lose-vehicle")
            del self.actors[self.vehicles[0].id]
        for vehicle in self.vehicles:
            vehicle.advance(step_s)
        map_changed, self.elapsed_s = self.elapsed_s == 0, self.elapsed_s + step_s
        self.elapsed_s += 9 * step_s * ("stuck-vehicle" in self.faults)
        if self.answers("tick") and "silent-stream" not in self.faults:
            state = wire.state(
                self.actors.values(),
                frame=self.frame,
                elapsed_s=self.elapsed_s,
                step_s=step_s,
                episode=self.episode,
                map_changed=map_changed,
                kind=wire.EPISODE_STATE - ("wrong-payload" in self.faults),
            )
            self.publish(state)

    def call(self, method, arguments):
        """The wrapped result; AttributeError for a method that the stand-in lacks."""
        if method in CONSTANT_ANSWERS:
            return wire.value(CONSTANT_ANSWERS[method])
        if method == "apply_batch":
            return [self.wrapped(self.command, command) for command in arguments[0]]
        void = method in ("load_new_episode", "set_actor_simulate_physics")
        return self.wrapped(getattr(self, f"rpc_{method}"), *arguments, void=void)

    def wrapped(self, function, *arguments, void=False):
        try:
            result = function(*arguments)
        except wire.Refusal as refusal:
            return wire.failure(refusal, void)
        return wire.VOID if result is None else wire.value(result)

    def actor(self, actor_id):
        if actor_id not in self.actors:
            raise wire.Refusal(f"Actor could not be found in the registry. Actor Id: {actor_id}")
        return self.actors[actor_id]

    def command(self, command):
        [[kind, fields]] = command
        if kind == wire.SPAWN:
            return self.rpc_spawn_actor(*fields[:2])[0]
        actor = self.actor(fields[0])
        if kind == wire.DESTROY:
            del self.actors[actor.id]
        elif kind == wire.CONTROL:
            actor.throttle, actor.steer, actor.brake = fields[1][:3]
        return actor.id

    def rpc_version(self):
        return self.options.version

    def rpc_get_sensor_token(self, _stream=None):
        return wire.token(self.options.port + 1 + 100 * ("remapped-stream" in self.faults))

    def rpc_get_episode_info(self):
        return [self.episode, self.rpc_get_sensor_token()]

    def rpc_get_episode_settings(self):
        return self.settings

    def rpc_set_episode_settings(self, settings):
        self.settings = settings
        return self.frame

    def rpc_tick_cue(self):
        if not self.synchronous:
            return self.frame + 1
        self.tick()
        return self.frame

    def rpc_get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self.towns]

    def rpc_load_new_episode(self, name, reset_settings, _layers):
        if "crash-on-load" in self.faults:
            os._exit(1)
        if name and name not in self.towns:
            raise wire.Refusal(f"Map '{name}' not found")
        self.loading = name or self.name
        if reset_settings:
            self.settings = list(wire.DEFAULT_SETTINGS)

    def rpc_get_map_info(self):
        return [f"Carla/Maps/{self.name}", spawn_points(self.rpc_get_map_data())]

    def rpc_get_map_data(self):
        return self.towns[self.name].opendrive

    def rpc_get_environment_objects(self, label):
        objects = [] if "no-objects" in self.faults else self.towns[self.name].objects
        return [found for found in objects if label in (found[-1], wire.ANY)]

    def rpc_get_actor_definitions(self):
        return [wire.blueprint(uid, name, MODELS[name][0]) for uid, name in enumerate(MODELS)]

    def rpc_spawn_actor(self, description, transform):
        actor = Actor(next(self.ids), description, transform)
        if description[1].startswith("vehicle."):
            taken = any(math.dist((v.x, v.y), (actor.x, actor.y)) < 2 for v in self.vehicles)
            if taken or ("blocked-spawns" in self.faults and next(self.spawns) % 4 == 0):
                raise wire.Refusal("Spawn failed because of collision at spawn position")
            actor.stuck = "stuck-vehicle" in self.faults and not self.vehicles
            actor.extent[1] *= "flat-boxes" not in self.faults
        self.actors[actor.id] = actor
        return actor.record

    def rpc_destroy_actor(self, actor_id):
        del self.actors[self.actor(actor_id).id]
        return True

    def rpc_apply_control_to_vehicle(self, actor_id, control):
        self.command([[wire.CONTROL, [actor_id, control]]])

    def rpc_get_actors_by_id(self, ids):
        return [self.actors[actor_id].record for actor_id in ids if actor_id in self.actors]

    def rpc_get_actor_bounding_box(self, actor_id):
        known = actor_id in self.actors
        return self.actors[actor_id].box if known else wire.box((0, 0, 0), (0, 0, 0))

    def rpc_set_actor_simulate_physics(self, actor_id, _enabled):
        self.actor(actor_id)

    def rpc_reset_all_traffic_lights(self):
        pass

    def rpc_get_weather_parameters(self):
        if self.struck("failing-call"):
            raise wire.Refusal("internal error: unable to find weather")
        return [45.0] * 14
