"""`cosim run`: the bridge and one process per vehicle, over ZeroMQ."""

from cosim import options


def command(
    source: options.ScenarioName = "town02",
    agent: options.Agent = None,
    trace: options.Trace = None,
    carla: options.Carla = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    assignments: options.Set = None,
    out: options.Out = None,
    run: options.Run = 0,
) -> None:
    """Run a scenario live, with one process for each vehicle."""
    from cosim.live.run import run_live
    from cosim.scenario_files import load_scenario

    scenario = load_scenario(
        source, assignments, agent=agent, trace=trace, carla=carla, steps=steps, seed=seed
    )
    run_live(scenario, out, run, "launched", agent)
