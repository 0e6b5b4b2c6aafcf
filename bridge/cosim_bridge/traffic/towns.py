"""The built-in towns. They follow the street plans of CARLA's Town02 and Town10HD."""

from dataclasses import dataclass

from cosim_bridge.traffic.plan import Plan, street
from cosim_protocol.errors import CosimError


@dataclass(frozen=True)
class Town:
    plan: Plan
    poles: int


def town02() -> Town:
    """A square ring road, a high street across it, and three side streets in its southern half."""
    west, second, third, east = -5.4, 43.9, 134.1, 191.7
    north, high, low, south = -107.5j, -189.6j, -238.9j, -304.5j
    streets = [
        street(west + high, west + north, east + north, east + high),
        street(west + high, west + south, second + south),
        street(second + south, east + south, east + low),
        street(east + low, east + high),
        street(west + high, second + high),
        street(second + high, third + high),
        street(third + high, east + high),
        street(second + high, second + low),
        street(second + low, second + south),
        street(second + low, third + low),
        street(third + low, east + low),
        street(third + high, third + low),
    ]
    return Town(Plan(streets, lane_width_m=4, kerb_radius_m=2.7), poles=72)


def town10() -> Town:
    """A four-lane ring with wide bends, two avenues that cross inside it, and two side streets."""
    west, avenue, side, east = -108.7, -46.9, 42.0, 104.3
    north, boulevard, low, south = 63.0j, -20.6j, -68.0j, -135.3j
    streets = [
        street(west + boulevard, west + north, avenue + north, radius_m=42, lanes=2),
        street(avenue + north, east + north, east + boulevard, radius_m=42, lanes=2),
        street(west + boulevard, west + south, avenue + south, radius_m=46, lanes=2),
        street(avenue + south, east + south, east + low, radius_m=46, lanes=2),
        street(east + low, east + boulevard, lanes=2),
        street(avenue + north, avenue + boulevard, lanes=2),
        street(avenue + boulevard, avenue + low, lanes=2),
        street(avenue + low, avenue + south, lanes=2),
        street(west + boulevard, avenue + boulevard, lanes=2, median_m=4.5),
        street(avenue + boulevard, side + boulevard, lanes=2, median_m=4.5),
        street(side + boulevard, east + boulevard, lanes=2, median_m=4.5),
        street(avenue + low, side + low),
        street(side + low, east + low),
        street(side + boulevard, side + low),
    ]
    return Town(Plan(streets, lane_width_m=3.5, kerb_radius_m=7), poles=146)


TOWNS = {"town02": town02, "town10": town10}


def built_in_town(name: str) -> Town:
    if name.lower() not in TOWNS:
        raise CosimError(
            f"There is no built-in town {name!r}; there are {' and '.join(TOWNS)}. For another "
            "map, make a trace with `cosim traffic MAP.xodr`, or use a CARLA server with --carla."
        )
    return TOWNS[name.lower()]()
