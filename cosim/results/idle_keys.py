"""Keys that were changed but that nothing reads, which would pass for a finding of no effect."""

from collections.abc import Sequence
from operator import attrgetter

from cosim.results.provenance import has_outsiders, learned_agents, may_read_lanes, weights_files
from cosim.scenario import Scenario


def idle_keys(scenarios: Sequence[Scenario]) -> list[str]:
    """A label for each key that one of a command's scenarios changes, and none of them reads."""
    defaults, needs = Scenario(), [_needs(scenario) for scenario in scenarios]
    return [
        f"unused {key}: it needs {what}"
        for key, (what, _) in needs[0].items()
        if not any(each[key][1] for each in needs)
        and any(attrgetter(key)(each) != attrgetter(key)(defaults) for each in scenarios)
    ]


def _needs(scenario: Scenario) -> dict[str, tuple[str, object]]:
    """For each key, what it needs and whether the scenario has that."""
    sensors, policy, world = scenario.sensors, scenario.links.policy, scenario.world
    outsiders = has_outsiders(scenario)
    drift = "sensors.gnss_drift_m", sensors.gnss_drift_m
    town = "a town, and no trace", not world.trace
    return {
        "agent.lanes": ("an agent that reads lanes", may_read_lanes(scenario)),
        "agent.weights": ("a learned agent", outsiders or learned_agents(scenario)),
        "channel.sidelink": ("channel.model=sidelink", scenario.channel.model == "sidelink"),
        "links.share": ("links.policy=random", outsiders or policy == "random"),
        "links.weights": (
            "a learned links.policy",
            outsiders or "links" in weights_files(scenario),
        ),
        "links.within_m": ("links.policy=nearest", outsiders or policy == "nearest"),
        "sensors.gnss_common_share": drift,
        "sensors.gnss_drift_time_s": drift,
        "sensors.gnss_outage_s": ("sensors.gnss_outage_share", sensors.gnss_outage_share),
        "sensors.gnss_outlier_m": ("sensors.gnss_outlier_share", sensors.gnss_outlier_share),
        "world.town": town,
        "world.traffic_seed": town,
    }
