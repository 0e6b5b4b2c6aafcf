"""Figs. 10 and 11: a cap on cooperating neighbours, with radio reach over the whole fleet."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cosim.report.cases import Case
from cosim.report.charts import INTERVALS, TIME, level, over_time, points
from cosim.report.content import Axis, Figure, Number, Section, Series
from cosim.report.palette import COLOURS
from cosim.reproduce.bench import Bench, mean, of_runs, percent_below, rmse_of_runs_m
from cosim.reproduce.claims import Claim, Findings
from cosim_protocol.arrays import Floats

MAPPO, RIVAL = "icp-mappo", "icp-distributed"
AGENTS = (MAPPO, RIVAL, "neural-icp")
CAPS = (0, 2, 6, 8, 10, 15, 19)  # the paper's 20 cooperating agents are 19 neighbours
CAPS_OVER_TIME = (2, 6, 10, 15, 19)
WHOLE_FLEET = {"channel.line_of_sight": False, "channel.reach_m": 100_000.0}
CAP = Axis("Cap on the neighbours of a vehicle")


@dataclass(frozen=True)
class Point:
    case: Case
    rmse_m: Floats  # of each run, in its second half

    @classmethod
    def of(cls, case: Case) -> "Point":
        steps = case.entry["steps"]
        return cls(case, rmse_of_runs_m(case, range(steps // 2, steps)))

    @property
    def neighbours(self) -> Floats:
        """That a vehicle hears in a step, in each run."""
        vehicles = of_runs(self.case, "vehicle_steps") / self.case.entry["steps"]
        heard: Floats = of_runs(self.case, "links_per_step") / vehicles
        return heard


Curves = Mapping[str, Mapping[int, Point]]


def neighbours(bench: Bench) -> Findings:
    capped = {
        f"{agent} cap={cap}": {"agent.name": agent, "links.max_neighbours": cap, **WHOLE_FLEET}
        for agent in AGENTS
        for cap in CAPS
    }
    cases = bench.run("fig10-11", capped | {"icp": {"agent.name": "icp"}})
    curves = {a: {cap: Point.of(cases[f"{a} cap={cap}"]) for cap in CAPS} for a in AGENTS}
    text = (
        "Here the radio reaches the whole fleet, while sensors keep their range and need a line of "
        "sight. icp-mappo takes the links that its actor wants, the likeliest first; the others "
        "take the nearest. The centralised icp has no links to cap, so icp-distributed stands for "
        "the paper's capped ICP."
    )
    figures = [_error(curves, Point.of(cases["icp"])), _chosen(curves), _links(curves)]
    return Findings(Section("Neighbours", figures, text), _claims(curves))


def _error(curves: Curves, centralised: Point) -> Figure:
    series = [
        points(agent, CAPS, [mean(curve[cap].rmse_m) for cap in CAPS])
        for agent, curve in curves.items()
    ]
    return Figure(
        "fig10a-rmse-against-cap",
        "Fig. 10a: RMSE at convergence",
        CAP,
        Axis("RMSE (m)", from_zero=True),
        [*series, level("icp", mean(centralised.rmse_m).value, series)],
        f"In the second half of each run. Bars are {INTERVALS}. icp is centralised.",
    )


def _chosen(curves: Curves) -> Figure:
    series = [
        points(agent, CAPS, [mean(curves[agent][cap].neighbours) for cap in CAPS])
        for agent in (MAPPO, RIVAL)
    ]
    fleet = curves[MAPPO][0].case.entry["vehicles"]
    return Figure(
        "fig10b-chosen-against-cap",
        "Fig. 10b: Neighbours chosen",
        CAP,
        Axis("Neighbours that a vehicle hears", from_zero=True),
        [*series, level("a coin flip for each", (fleet - 1) / 2, series)],
        "The reward puts no price on a link. An untrained actor would take half of the fleet.",
    )


def _links(curves: Curves) -> Figure:
    series: list[Series] = []
    for cap, colour in zip(CAPS_OVER_TIME, COLOURS, strict=False):
        chosen, allowed = over_time([curves[agent][cap].case for agent in (MAPPO, RIVAL)], "links")
        series.append(replace(chosen, name=f"cap {cap}", colour=colour))
        series.append(replace(allowed, name=f"cap {cap}, all", colour=colour, mark="reference"))
    return Figure(
        "fig11-links-over-time",
        "Fig. 11: Links over time",
        TIME,
        Axis("Links in the fleet", from_zero=True),
        series,
        "Solid: icp-mappo. Dashed: icp-distributed, which takes all that the cap allows.",
    )


def _claims(curves: Curves) -> list[Claim]:
    ours, rival = curves[MAPPO], curves[RIVAL]
    late_gain = percent_below(ours[19].rmse_m, ours[8].rmse_m)
    wins = Number(sum(ours[c].rmse_m.mean() < rival[c].rmse_m.mean() for c in CAPS), digits=0)
    most = mean(ours[19].neighbours, digits=1)

    def rmse(cap: int, stated: str, at_least: float, at_most: float) -> Claim:
        quantity = f"RMSE of icp-mappo at a cap of {cap} (m)"
        return Claim("10a", quantity, stated, mean(ours[cap].rmse_m), at_least, at_most)

    def saved(cap: int, stated: str, at_least: float, at_most: float) -> Claim:
        quantity = f"Links that icp-mappo saves at a cap of {cap} (%)"
        share = percent_below(ours[cap].neighbours, rival[cap].neighbours)
        return Claim("11", quantity, stated, share, at_least, at_most)

    caps = len(CAPS)
    return [
        rmse(2, "under 1", 0, 1),
        rmse(19, "about 0.40", 0.34, 0.46),
        Claim("10a", "RMSE saved from a cap of 8 to 19 (%)", "negligible", late_gain, -5, 5),
        Claim("10a", f"Caps, of {caps}, at which icp-mappo beats {RIVAL}", "all", wins, caps),
        Claim("10b", "Neighbours chosen at a cap of 19", "no more than 9", most, at_most=9),
        saved(2, "tends to use all", 0, 10),
        saved(10, "30", 20, 40),
        saved(19, "60", 50, 70),
    ]
