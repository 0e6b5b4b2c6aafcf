"""The stand-in's actors: a kinematic bicycle that Traffic Manager drives well."""

import math

from tests.carla_world.standin import wire

AXLE_M = 1.4
SUBSTEP_S = 0.025
# Name: base type, half length, half width.
MODELS = {
    "vehicle.audi.a2": ("car", 1.85, 0.9),
    "vehicle.tesla.model3": ("car", 2.4, 1.05),
    "vehicle.carlamotors.firetruck": ("truck", 4.2, 1.45),
    "vehicle.diamondback.century": ("bicycle", 0.8, 0.0),
    "walker.pedestrian.0001": ("", 0.2, 0.2),
    "spectator": ("", 0.0, 0.0),
}
BOX_AHEAD_M = 0.1  # a body's centre is not the actor's origin


class Actor:
    def __init__(self, actor_id, description, transform):
        self.id, self.description = actor_id, description
        (self.x, self.y, self.z), (_, self.yaw, _) = transform
        self.speed = self.slip = self.throttle = self.steer = self.brake = 0.0
        _, half_length, half_width = MODELS[description[1]]
        self.extent = [half_length, half_width, 0.75]
        self.stuck = False

    @property
    def box(self):
        return wire.box((BOX_AHEAD_M, 0, 0.75), self.extent)

    @property
    def record(self):
        return [self.id, 0, self.description, self.box, b"", b""]

    @property
    def velocity(self):
        course = math.radians(self.yaw) + self.slip
        return self.speed * math.cos(course), self.speed * math.sin(course)

    def advance(self, step_s):
        if self.stuck:
            return
        substeps = math.ceil(step_s / SUBSTEP_S)
        dt = step_s / substeps
        self.slip = math.atan(math.tan(math.radians(60 * self.steer)) / 2)
        for _ in range(substeps):
            push = 4 * self.throttle - 9 * self.brake - 0.1 * self.speed
            self.speed = max(0.0, self.speed + push * dt)
            vx, vy = self.velocity
            self.x += vx * dt
            self.y += vy * dt
            self.yaw += math.degrees(self.speed * math.sin(self.slip) / AXLE_M * dt)
        self.yaw = (self.yaw + 180) % 360 - 180
