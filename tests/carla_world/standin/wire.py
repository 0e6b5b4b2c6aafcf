"""CARLA 0.9.16's records and state stream, as its client library reads them.

Records are positional MessagePack arrays. Coordinates are CARLA's: left-handed, in degrees.
"""

import struct

EPISODE_STATE = 17
STREAM_ID = 1
STRING = 4
BUILDINGS, WALLS, FENCES, POLES, ANY = 3, 4, 5, 6, 255
SPAWN, DESTROY, CONTROL = 0, 1, 2
GREEN = 2

DEFAULT_SETTINGS = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
VOID = [[False]]

HEADER = struct.Struct("<QQd24xQdf12xI")
ACTOR = struct.Struct("<IB3f3f3f24x19xfBB29x")


class Refusal(Exception):
    """An error that the server reports to its caller."""


def value(result):
    return [[1, result]]


def failure(error, void=False):
    return [[True if void else 0, [str(error)]]]


def token(port):
    return [struct.pack("<IHBB16x", STREAM_ID, port, 1, 0)]


def transform(x, y, z, yaw=0.0):
    return [[x, y, z], [0.0, yaw, 0.0]]


def box(centre, extent, yaw=0.0):
    return [list(centre), list(extent), [0.0, yaw, 0.0], 0]


def environment_object(label, centre, extent, yaw=0.0, pivot=None):
    return [transform(*(pivot or centre), yaw), box(centre, extent, yaw), 0, "mesh", label]


def blueprint(uid, name, base_type):
    attributes = [
        ["role_name", STRING, "autopilot", ["autopilot"], True, False],
        ["base_type", STRING, base_type, [], False, False],
    ]
    return [uid, name, name.replace(".", ","), attributes]


def state(actors, *, frame, elapsed_s, step_s, episode, map_changed, kind=EPISODE_STATE):
    """One length-prefixed message of the state stream."""
    body = HEADER.pack(kind, frame, elapsed_s, episode, 0.0, step_s, map_changed)
    body += b"".join(
        ACTOR.pack(a.id, 1, a.x, a.y, a.z, 0, a.yaw, 0, *a.velocity, 0, 30.0, GREEN, 0)
        for a in actors
    )
    return struct.pack("<I", len(body)) + body
