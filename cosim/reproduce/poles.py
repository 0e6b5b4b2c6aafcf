"""Fig. 9: the number of poles, in the town of the training and in another."""

from cosim.report.charts import INTERVALS, points
from cosim.report.content import Axis, Figure, Section
from cosim.reproduce.bench import Bench, Changes, mean, of_runs
from cosim.reproduce.claims import Claim, Findings
from cosim_bridge.worlds.loading import load_trace

AGENTS = ("icp-mappo", "icp", "neural-icp")
POLES: tuple[int, ...] = (0, 9, 18, 36, 72)
TOWNS = ("town02", "town10")


def poles(bench: Bench) -> Findings:
    # A user's trace is a third world, so that the two towns keep traffic of one kind.
    trace = load_trace(bench.scenario.world)
    built_in = {"world.trace": None, "world.steps": trace.steps}
    worlds: dict[str, Changes] = {town: built_in | {"world.town": town} for town in TOWNS}
    counts = dict.fromkeys(TOWNS, POLES)
    if bench.scenario.world.trace:
        worlds["trace"] = {}
        counts["trace"] = tuple(sorted({min(n, len(trace.scene.poles_m)) for n in POLES}))
    cases = bench.run(
        "fig09",
        {
            _name(agent, world, count): {"agent.name": agent, "world.poles": count, **changes}
            for agent in AGENTS
            for world, changes in worlds.items()
            for count in counts[world]
        },
    )

    def figure(agent: str) -> Figure:
        rmse = {w: [cases[_name(agent, w, n)].number("rmse_m") for n in counts[w]] for w in worlds}
        return Figure(
            f"fig09-poles-{agent}",
            f"Fig. 9: {agent} against the number of poles",
            Axis("Poles"),
            Axis("RMSE (m)", from_zero=True),
            [points(world, counts[world], rmse[world]) for world in worlds],
            f"Bars are {INTERVALS}.",
        )

    rmse_m = {
        (town, count): of_runs(cases[_name("icp-mappo", town, count)], "rmse_m")
        for town in TOWNS
        for count in (0, 72)
    }
    bare, full = (mean(rmse_m["town10", count] - rmse_m["town02", count]) for count in (0, 72))
    gain = mean(rmse_m["town10", 0] - rmse_m["town10", 72])
    between = "RMSE of icp-mappo, town10 minus town02"
    claims = [
        Claim("9", f"{between}, with no poles (m)", "they coincide", bare, -0.05, 0.05),
        Claim("9", f"{between}, with 72 poles (m)", "about 0.10", full, 0.05, 0.15),
        Claim("9", "RMSE of icp-mappo that 72 poles save in town10 (m)", "more is better", gain, 0),
    ]
    text = (
        "Both towns are cosim's own, with generated traffic. The shipped weights were trained on "
        "stretched copies of town02's street plan and on grids, never on town10. The poles kept "
        "are spread evenly. With no poles, vehicles still measure each other."
    )
    return Findings(Section("Poles", [*map(figure, AGENTS)], text), claims)


def _name(agent: str, world: str, count: int) -> str:
    return f"{agent} {world} poles={count}"
