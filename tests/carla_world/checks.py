"""What must hold for any recording, judged without the bridge's own code."""

import numpy as np

from cosim_bridge.worlds.trace_reader import read_trace
from tests.carla_world.lab import assignments
from tests.carla_world.standin.towns import LANE_WIDTH_M, RING_CORE_M, RING_RADIUS_M

STEP_S = 0.2


def recording(steps, *, carla=None, world=None, out="trace"):
    """Arguments for a short `cosim record`."""
    carla = {"warm_up_s": 1} | (carla or {})
    return "record", "--steps", steps, "--out", out, *assignments(carla=carla, world=world or {})


def recorded(lab, out="trace"):
    return read_trace(lab.folder / out, STEP_S)


def as_complex(vectors):
    return vectors[..., 0] + 1j * vectors[..., 1]


def assert_motion_agrees(trace):
    """Velocities against differences of positions, and yaws against the direction of travel."""
    position_m, velocity_mps = as_complex(trace.position_m), as_complex(trace.velocity_mps)
    travelled_mps = (position_m[2:] - position_m[:-2]) / (2 * STEP_S)
    moving = np.abs(travelled_mps) > 2
    assert moving.mean() > 0.3
    mismatch_mps = np.abs(travelled_mps - velocity_mps[1:-1])[moving]
    assert np.median(mismatch_mps) < 0.3
    assert np.quantile(mismatch_mps, 0.99) < 2
    slip = travelled_mps * np.exp(-1j * np.radians(trace.yaw_deg[1:-1]))
    slip_deg = np.abs(np.angle(slip[moving], deg=True))
    assert np.median(slip_deg) < 3
    assert slip_deg.max() < 45


def assert_on_the_ring(trace):
    """In a lane of the ring road, keeping right: anticlockwise on the outer one."""
    present = np.isfinite(trace.yaw_deg)
    position_m = trace.position_m[present]
    outward_m = as_complex(position_m - np.clip(position_m, RING_CORE_M[:2], RING_CORE_M[2:]))
    offset_m = np.abs(outward_m) - RING_RADIUS_M
    assert np.abs(np.abs(offset_m) - LANE_WIDTH_M / 2).max() < 1
    along = 1j * outward_m * np.sign(offset_m)
    heading = np.exp(1j * np.radians(trace.yaw_deg[present]))
    assert np.abs(np.angle(heading / along, deg=True)).max() < 15
