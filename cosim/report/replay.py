"""The first run of each case, packed small for the page.

A take has T steps of N vehicles. Its arrays are deflated, and stored once if takes share them:

- `scene`: JSON with the `poles`, the `buildings` and the `extent`, around the town's middle.
- `truth`: float32 (T, N, 5): x, y, yaw in radians, length and width. NaN while absent.
- `belief`: int16 hundredths (T, N, 5): the error in x and y, and the 95% ellipse's half axes
  and tilt in radians. UNKNOWN where the agent gave none.
- `poleLines`, `vehicleLines`, `links`: int32 `starts` (T + 1,) into int32 `pairs` (lines, 2).
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from cosim.report.cases import Case
from cosim.report.content import Replay, Section
from cosim.results.replay import Replay as Recording
from cosim.results.tally import ELLIPSE_95
from cosim_protocol.arrays import Floats, Ints

MOST_TAKES = 12
MOST_STEPS = 3_000
MOST_VEHICLE_STEPS = 150_000  # of all takes together: five whole runs of the default scenario
MOST_LINKS = 1_000_000
UNKNOWN = -32_768


def replay(cases: Sequence[Case]) -> Section:
    shown = cases[:: -(-len(cases) // MOST_TAKES)]
    vehicles = sum(case.entry["vehicles"] for case in shown)
    links = sum(case.entry["links_per_step"] or 0 for case in shown)
    steps = max(int(min(MOST_STEPS, MOST_VEHICLE_STEPS / vehicles, MOST_LINKS / (links or 1))), 2)
    arrays: dict[bytes, int] = {}
    takes = [_take(case, case.result.replay(case.key, steps), arrays) for case in shown]
    packed = [base64.b64encode(zlib.compress(array, 1)).decode() for array in arrays]
    caption = "The first run"
    if any(case.entry["steps"] > steps for case in shown):
        caption = f"The first {steps:,} steps of the first run"
    if len(shown) < len(cases):
        caption += f", for {len(shown)} of the {len(cases)} rows"
    return Section("Replay", [Replay({"arrays": packed, "takes": takes}, f"{caption}.")])


def _take(case: Case, run: Recording, arrays: dict[bytes, int]) -> dict[str, Any]:
    def stored(array: bytes) -> int:
        return arrays.setdefault(array, len(arrays))

    def lines(rows: Ints) -> list[int]:
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        starts = np.searchsorted(rows[:, 0], np.arange(steps + 1))
        return [stored(array.astype("<i4").tobytes()) for array in (starts, rows[:, 1:])]

    steps, vehicles = run.yaw_deg.shape
    # Around the middle, since float32 is too coarse for map coordinates.
    everything_m = np.vstack([run.true_m.reshape(-1, 2), run.poles_m])
    known_m = everything_m[np.isfinite(everything_m[:, 0])]
    low_m, high_m = (known_m.min(axis=0), known_m.max(axis=0)) if len(known_m) else np.zeros((2, 2))
    middle_m = (low_m + high_m) / 2
    scene = {
        "poles": (run.poles_m - middle_m).round(2).tolist(),
        "buildings": [(corners_m - middle_m).round(2).tolist() for corners_m in run.buildings_m],
        "extent": (high_m - low_m).tolist(),
    }
    truth = np.dstack([run.true_m - middle_m, np.radians(run.yaw_deg), run.size_m])
    belief = np.dstack([run.estimated_m - run.true_m, *ellipses(run.covariance_m2)])
    hundredths = np.nan_to_num((100 * belief).round().clip(UNKNOWN + 1, -UNKNOWN - 1), nan=UNKNOWN)
    return {
        "name": case.name,
        "centralised": case.entry["centralised"],
        "steps": steps,
        "vehicles": vehicles,
        "groups": {vehicle: name for name, ids in run.groups.items() for vehicle in ids},
        "stepS": case.entry["scenario"]["world"]["step_s"],
        "scene": stored(json.dumps(scene).encode()),
        "truth": stored(truth.astype("<f4").tobytes()),
        "belief": stored(hundredths.astype("<i2").tobytes()),
        "poleLines": lines(run.seen_poles),
        "vehicleLines": lines(run.seen_vehicles),
        "links": lines(run.links),
    }


def ellipses(covariance_m2: Floats) -> tuple[Floats, Floats, Floats]:
    """The major and minor half axes of the 95% ellipses, and the major axis's angle from +x."""
    xx, xy, yy = covariance_m2[..., 0, 0], covariance_m2[..., 0, 1], covariance_m2[..., 1, 1]
    with np.errstate(all="ignore"):  # an agent's covariance may be anything
        mean, radius = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        major_m, minor_m = np.sqrt(ELLIPSE_95 * np.array([mean + radius, mean - radius]))
        return major_m, minor_m, np.arctan2(2 * xy, xx - yy) / 2
