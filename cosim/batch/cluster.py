"""Runs the chunks on a Dask cluster whose workers see the same files as this machine."""

import logging
import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from cosim.batch.backlog import Backlog
from cosim.batch.chunk import Chunk, Failure, Outcome
from cosim.batch.worker import Worker
from cosim.problems import problem_of
from cosim.results.provenance import VERSION, plugin_files, sha256, source_sha256
from cosim.scenario import Scenario
from cosim_protocol.errors import CosimError, import_extra

CONNECT_TIMEOUT_S = 15
REMIND_EVERY_S = 30
MOST_SUBMITTED = 2_000
SCHEDULER_GONE = "The Dask scheduler has gone, or has cancelled the batch. Start it again"

_hashes_when_loaded: dict[Path, str] = {}  # in a worker


class Cluster:
    """`target` is a scheduler's address, a scheduler file, or a Dask cluster object."""

    def __init__(self, target: Any) -> None:
        self._dask = import_extra("distributed", "cluster")
        is_file = isinstance(target, str | Path) and Path(target).suffix == ".json"
        if is_file and not Path(target).is_file():
            raise CosimError(f"There is no scheduler file {target}. Start the scheduler first")
        where = {"scheduler_file": str(target)} if is_file else {"address": target}
        try:
            if isinstance(target, str) and not is_file:
                # A client given a malformed address hangs when Python exits.
                self._dask.comm.get_address_host_port(target)
            self._client = self._dask.Client(
                **where, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CosimError(
                f"No Dask scheduler answers at {target}: {error}. Start one with `dask scheduler` "
                "and give its address, such as tcp://node1:8786"
            ) from None

    def close(self) -> None:
        # A client that is trying to reconnect logs its own cancellation, with a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def run(self, backlog: Backlog) -> None:
        """Dask gives the chunks of a lost worker to another."""
        running: dict[Any, Chunk] = {}
        reminded_s = -float("inf")
        while backlog.waiting or running:
            if self._client.status == "closed":
                raise CosimError(SCHEDULER_GONE)
            while backlog.waiting and len(running) < MOST_SUBMITTED:
                chunk = backlog.waiting.popleft()
                future = self._client.submit(
                    _attempt_there, chunk, _release(), Path.cwd(), pure=False
                )
                running[future] = chunk
            if time.monotonic() - reminded_s > REMIND_EVERY_S:
                reminded_s = time.monotonic()
                if not self._has_workers():
                    backlog.progress.say("Waiting for the cluster to get a worker")
            time.sleep(0.05)
            backlog.progress.advance(0)
            for future in [future for future in running if future.done()]:
                backlog.settle(running.pop(future), self._outcome(future))

    def _has_workers(self) -> bool:
        with suppress(OSError, AttributeError):  # a lost scheduler is told by the futures
            return bool(self._client.nthreads())
        return True

    def _outcome(self, future: Any) -> Outcome:
        try:
            outcome: Outcome = future.result()
        except self._dask.KilledWorker:
            return Failure("Every Dask worker that took this run died; see the workers' logs")
        except self._dask.CancelledError:
            raise CosimError(SCHEDULER_GONE) from None
        except Exception as error:
            raise CosimError(
                f"The cluster failed: {problem_of(error)}. Its scheduler and its workers need the "
                "same Python environment as this command"
            ) from None
        return outcome


def _release() -> str:
    return f"{VERSION} ({source_sha256()[:8]})"


def _attempt_there(chunk: Chunk, release: str, working_folder: Path) -> Outcome:
    if release != _release():
        return Failure(
            f"A worker has cosim {_release()}, not {release}. Install one", of_batch=True
        )
    if not chunk.scratch.is_dir():
        return Failure(
            f"A worker cannot see {chunk.scratch.parents[1]}. Put --out, and any trace, weights "
            "or agent, on a file system that all nodes share",
            of_batch=True,
        )
    if chunk.has_plugins and working_folder.is_dir():
        os.chdir(working_folder)  # from which plug-ins are found
    if _has_stale_agents(chunk.scenario):
        return Failure(
            "A plug-in or a lane map changed after a worker had loaded it. Restart the workers",
            of_batch=True,
        )
    # Dask's worker outlives the batch, so the agents' processes must end with the chunk.
    with closing(Worker()) as worker:
        return worker.attempt(chunk)


def _has_stale_agents(scenario: Scenario) -> bool:
    """These files are loaded once in a process, and Dask's processes serve batch after batch."""
    paths = [*plugin_files(scenario).values(), scenario.agent.lanes]
    hashes = {path.absolute(): sha256(path) for path in paths if path and path.is_file()}
    return any(_hashes_when_loaded.setdefault(path, sha) != sha for path, sha in hashes.items())
