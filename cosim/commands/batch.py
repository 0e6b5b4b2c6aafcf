"""`cosim batch`: many runs of several agents on the same noise."""

from typing import Annotated

from typer import Exit, Option

from cosim import options

Agents = Annotated[
    list[str] | None, Option("--agent", metavar="NAME", help=f"{options.AGENT_HELP} Repeatable.")
]
Runs = Annotated[int, Option("--runs", metavar="N", help="Runs of each agent and swept value.")]
Sweeps = Annotated[
    list[str] | None,
    Option("--sweep", metavar="KEY=A,B,C", help="Try each value of a scenario key. Repeatable."),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="Processes. Default: one for each core.")
]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler, or scheduler file."),
]
OverZeromq = Annotated[
    bool, Option("--zeromq", help="Run the agents in processes of their own, over ZeroMQ.")
]
Report = Annotated[bool, Option("--report/--no-report", help="Write report.html.")]


def command(
    source: options.ScenarioName = "town02",
    agents: Agents = None,
    runs: Runs = 40,
    sweeps: Sweeps = None,
    trace: options.Trace = None,
    carla: options.Carla = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    assignments: options.Set = None,
    out: options.Out = None,
    workers: Workers = None,
    cluster: Cluster = None,
    over_zeromq: OverZeromq = False,
    report: Report = True,
) -> None:
    """Compare agents over many runs. The same command resumes a batch that stopped."""
    from cosim.batch.runner import Execution, run_jobs
    from cosim.batch.sweep import expand, parse_sweeps
    from cosim.scenario_files import load_scenario

    scenario = load_scenario(source, assignments, trace=trace, carla=carla, steps=steps, seed=seed)
    jobs = expand(scenario, agents or (), parse_sweeps(sweeps or ()))
    if run_jobs(jobs, runs, out, Execution(workers, cluster, over_zeromq, report)).partial:
        raise Exit(1)
