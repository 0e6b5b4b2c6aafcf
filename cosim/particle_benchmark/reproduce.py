"""What `cosim reproduce makf-sr` runs."""

import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from cosim.dotted_keys import changed
from cosim.folders import claim_resumable
from cosim.progress import Progress
from cosim_protocol.errors import CosimError, import_extra
from cosim_protocol.settings import unknown_choice

TRIALS = "trials"


def reproduce(
    out: Path | None,
    *,
    tasks: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    kind: str = "svg",
    **budget: int,
) -> Path:
    """Run the trials that `out` does not hold yet, and return the page that reports on them.

    `budget` may give `seeds`, `episodes`, `long_steps` and `test_episodes`.
    """
    import_extra("mpe2", "rl")
    import_extra("torch", "rl")
    from cosim.particle_benchmark.report import write_report
    from cosim.particle_benchmark.tasks import TASKS
    from cosim.particle_benchmark.trials import METHODS, Budget, refuse_other_budgets, stored_trial

    checked = changed(Budget(), budget)
    wanted = list(itertools.product(_chosen(tasks, TASKS), _chosen(methods, METHODS)))
    trials = {}
    name = "-".join(map(str, ["makf-sr", *checked.model_dump().values()]))
    with claim_resumable(out, name, TRIALS) as folder:
        refuse_other_budgets(folder / TRIALS, checked)
        # The matrices are too small to share among threads.
        with threadpool_limits(1), Progress("MAKF-SR", len(wanted), unit="trials") as progress:
            for task, method in wanted:
                trials[task, method] = stored_trial(folder / TRIALS, task, method, checked)
                progress.advance(note=f"{method} on {task} done")
        return write_report(trials, checked, folder, kind)


def _chosen(names: Sequence[str] | None, known: Collection[str]) -> list[str]:
    for name in names or ():
        if name not in known:
            raise CosimError(unknown_choice(name, known))
    return [name for name in known if not names or name in names]
