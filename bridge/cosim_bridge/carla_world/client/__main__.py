"""Does one `Job`. The exit status is zero only if the server needs no rescue."""

import contextlib
import os
import sys
import traceback

from cosim_bridge.carla_world.client.link import Link, Stopped
from cosim_bridge.carla_world.messages import Job
from cosim_protocol.errors import CosimError


def work(job: Job, link: Link) -> None:
    try:
        from cosim_bridge.carla_world.client import attach, drive, server
    except ModuleNotFoundError as error:
        raise CosimError(
            f"CARLA's client library is not installed ({error}). It exists for Python 3.11 and "
            "3.12 on x86-64 Linux and Windows; elsewhere, use docker compose or a trace."
        ) from error
    if job.rescue:
        server.rescue(job, link)
    else:
        link.watch_parent(job)
        (attach.observe if job.carla.attach else drive.drive)(job, link)


def main() -> None:
    link, status = Link(), 1
    try:
        with contextlib.suppress(Stopped):
            work(Job.model_validate_json(sys.argv[1]), link)
        status = 0
    except CosimError as error:
        link.post(error)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)  # the library's destructors hang or abort when the server is gone


if __name__ == "__main__":
    main()
