"""`cosim bridge`: the half of `cosim run` that knows the truth."""

from typing import Annotated

from typer import Option

from cosim import options

Host = Annotated[
    str | None,
    Option("--host", metavar="ADDRESS", help="Listen here. Default: 127.0.0.1. All: 0.0.0.0."),
]
Port = Annotated[int | None, Option("--port", metavar="N", help="Default: any free port.")]


def command(
    source: options.ScenarioName = "town02",
    host: Host = None,
    port: Port = None,
    agent: options.Agent = None,
    trace: options.Trace = None,
    carla: options.Carla = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    assignments: options.Set = None,
    out: options.Out = None,
    run: options.Run = 0,
) -> None:
    """Run a scenario for agents that are started separately."""
    from cosim.dotted_keys import changed
    from cosim.live.run import run_live
    from cosim.scenario_files import load_scenario

    scenario = load_scenario(
        source, assignments, agent=agent, trace=trace, carla=carla, steps=steps, seed=seed
    )
    server = {"server.host": host, "server.port": port}
    scenario = changed(scenario, {key: value for key, value in server.items() if value is not None})
    run_live(scenario, out, run, "awaited", agent)
