"""`cosim traffic`: make a trace with SUMO."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from cosim import options

PLACE_HELP = "town02, town10, an OpenDRIVE file (.xodr) or a SUMO network (.net.xml)."
POLES_HELP = "Pole count. By default the map's own, or one every 35 m of kerb."
SHARE_HELP = "Share of drivers who are as rough as CARLA's autopilot; the rest are gentle."


def command(
    place: Annotated[str, Argument(metavar="[MAP]", help=PLACE_HELP)] = "town02",
    vehicles: Annotated[int, Option(min=1, metavar="N", help="Fleet size.")] = 20,
    steps: Annotated[int, Option(min=1, metavar="N", help="Length of the trace.")] = 1500,
    step_s: Annotated[float, Option(min=0.01, max=10, metavar="S", help="Step in seconds.")] = 0.2,
    poles: Annotated[int | None, Option(min=0, metavar="N", help=POLES_HELP)] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of routes and drivers.")] = 0,
    autopilot_share: Annotated[float, Option(min=0, max=1, metavar="SHARE", help=SHARE_HELP)] = 1,
    out: options.Out = None,
) -> None:
    """Make a trace with SUMO, in a built-in town or on your own map."""
    from cosim_bridge.traffic.sumo_traffic import sumo_trace
    from cosim_bridge.worlds.trace_files import check_trace_folder, write_trace

    name = f"{Path(place).name.split('.')[0]}-sumo-{seed}"
    folder = check_trace_folder(out or Path("traces", name))
    trace = sumo_trace(place, vehicles, steps, step_s, seed, poles, autopilot_share)
    write_trace(trace, folder)
    echo(
        f"Wrote {folder}: {trace.vehicles} vehicles, {trace.steps} steps of {step_s:g} s, "
        f"{len(trace.scene.poles_m)} poles and {len(trace.scene.buildings_m)} buildings."
    )
