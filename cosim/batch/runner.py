"""A batch from start to finish: plan the chunks, have workers run them, and sum up."""

import shutil
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.batch import resume
from cosim.batch.backlog import Backlog
from cosim.batch.chunk import Chunk
from cosim.batch.cluster import Cluster
from cosim.batch.local import available_cores, run_locally
from cosim.batch.planning import chunks_of
from cosim.batch.sweep import Job
from cosim.batch.worlds import trace_of
from cosim.folders import claim_folder
from cosim.problems import problem_of
from cosim.progress import Progress
from cosim.results.finish import REPORT, finish
from cosim.results.idle_keys import idle_keys
from cosim.results.manifest import MANIFEST, Manifest
from cosim.results.provenance import VERSION, agents_of, describe, source_sha256
from cosim.results.result import SUMMARY, Result
from cosim.scenario_files import to_toml
from cosim_agents.plugins import check_name
from cosim_protocol.errors import CosimError

MAX_RUNS = 100_000
SCRATCH = ".unfinished"


@dataclass(frozen=True)
class Execution:
    """How a batch is run. None of it decides a figure."""

    workers: int | None = None
    cluster: Any = None
    over_zeromq: bool = False
    report: bool = True


def run_jobs(jobs: Sequence[Job], runs: int, out: Path | None, how: Execution) -> Result:
    """Failed runs make the result partial. Any other fault is raised, after summing up."""
    _check(jobs, runs, how)
    cases = [describe(job.name, job.scenario, job.agent, job.sweep) for job in jobs]
    labels = idle_keys([job.scenario for job in jobs])
    manifest = Manifest("batch", VERSION, runs, cases, source_sha256(), labels)
    name = f"batch-{jobs[0].scenario.title}"
    out = out or resume.unfinished_folder(name, manifest)
    with ExitStack() as stack:
        folder = stack.enter_context(claim_folder(out, name, resume_if=MANIFEST))
        if (folder / MANIFEST).exists():
            resume.refuse_changed(folder, manifest)
        cluster = None if how.cluster is None else Cluster(how.cluster)
        if cluster:
            stack.enter_context(closing(cluster))
        try:
            for stale in (SUMMARY, REPORT):
                (folder / stale).unlink(missing_ok=True)
            manifest.write(folder, [to_toml(job.scenario) for job in jobs])
            problems = _run(jobs, manifest, folder, how, cluster)
        except BaseException as error:
            if not _remove_if_fruitless(folder):
                finish(folder, [problem_of(error)], how.report)
                print("The same command resumes this batch.", flush=True)
            raise
        if _remove_if_fruitless(folder):
            raise CosimError("\n".join(["No run succeeded.", *problems]))
        return finish(folder, problems, how.report)


def _check(jobs: Sequence[Job], runs: int, how: Execution) -> None:
    if not jobs:
        raise CosimError("A batch needs at least one case")
    if not 1 <= runs <= MAX_RUNS:
        raise CosimError(f"A batch has from 1 to {MAX_RUNS:,} runs, not {runs:,}")
    if how.workers is not None and how.workers < 1:
        raise CosimError(f"A batch needs at least one worker, not {how.workers}")
    if how.workers and how.cluster is not None:
        raise CosimError("A cluster has its own workers; give --workers or --cluster, not both")
    for job in jobs:
        for group, agent in agents_of(job.scenario).items():
            check_name(agent, group.folder.absolute())
    if any(map(_needs_one_server, jobs)) and (how.cluster is not None or (how.workers or 1) > 1):
        raise CosimError(
            "Open seats and a fixed server.port need a single server. Leave out --workers and "
            "--cluster, or give the group a command for each worker to launch"
        )


def _needs_one_server(job: Job) -> bool:
    return bool(job.scenario.server.port) or any(group.open for group in job.scenario.groups)


def _run(
    jobs: Sequence[Job], manifest: Manifest, folder: Path, how: Execution, cluster: Cluster | None
) -> list[str]:
    """The problems, if runs failed."""
    case_folders = manifest.case_folders(folder)
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    scratch = folder.absolute() / SCRATCH / uuid.uuid4().hex
    scratch.mkdir(parents=True)
    try:
        chunks: list[Chunk] = []
        for job in jobs:
            done = resume.finished_runs(case_folders[job.name])
            left = [run for run in range(manifest.runs) if run not in done]
            chunks += chunks_of(job, left, scratch, how.over_zeromq)
        total = manifest.runs * len(jobs)
        finished = total - sum([len(chunk.runs) for chunk in chunks])
        with Progress("Batch", total, "runs", finished) as progress:
            if finished:
                progress.say(f"Resuming {folder}: {finished} of {total} runs were done already")
            backlog = Backlog(chunks, case_folders, progress)
            if cluster:
                cluster.run(backlog)
            elif any(map(_needs_one_server, jobs)):
                run_locally(backlog, 1)
            else:
                run_locally(backlog, how.workers or available_cores())
        return backlog.problems()
    finally:
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        trace_of.cache_clear()


def _remove_if_fruitless(folder: Path) -> bool:
    """A batch that has nothing to show must not block its folder for the corrected command."""
    if any(folder.glob("cases/*/runs-*")) or any(folder.glob("traces/*")):
        return False
    shutil.rmtree(folder / "cases", ignore_errors=True)
    for name in ("scenario.toml", MANIFEST):
        (folder / name).unlink(missing_ok=True)
    return True
