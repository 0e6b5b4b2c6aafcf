"""Claims the folder that a command writes to, so that nothing is ever overwritten."""

import itertools
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cosim_protocol.errors import CosimError

DEFAULT_PARENT = Path("results")
LOCK = ".lock"
# The workers of a killed command hold its lock for a moment longer.
LOCK_WAIT_S = 2.0


@contextmanager
def claim_folder(out: Path | None, name: str, *, resume_if: str | None = None) -> Iterator[Path]:
    """An empty folder for this command alone: `out`, or a new one named after `name`.

    A folder that holds the file `resume_if` may be claimed again. The claim ends with the
    process, however that ends, and a new folder that stayed empty is removed.
    """
    try:
        folder = _new_folder(name) if out is None else out.expanduser()
        is_new = out is None or not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_used(folder, resume_if)
        lock = FileLock(folder / LOCK)
        lock.acquire(timeout=LOCK_WAIT_S)
    except Timeout:
        raise CosimError(
            f"Another cosim is writing to {folder}. Let it finish, or choose another --out"
        ) from None
    except OSError as error:
        raise CosimError(
            f"Cannot write to {out or DEFAULT_PARENT}: {error.strerror}. Choose another --out"
        ) from None
    try:
        _refuse_used(folder, resume_if)  # by a command that held the lock until now
        yield folder
    finally:
        if is_new and not _holds_files(folder):
            with suppress(OSError):
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()


def claim_resumable(out: Path | None, name: str, sign: str) -> AbstractContextManager[Path]:
    """`out`, or the folder that the same command finds again. `sign` is the first file in it."""
    return claim_folder(out or DEFAULT_PARENT / file_name(name), name, resume_if=sign)


def file_name(text: str) -> str:
    """Something like `text` that is safe on every file system."""
    return re.sub(r"[^\w.=]+", "-", text)[:50].strip("-.") or "result"


def _new_folder(name: str) -> Path:
    stem = f"{file_name(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
    DEFAULT_PARENT.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = DEFAULT_PARENT / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _holds_files(folder: Path) -> bool:
    return any(path.name not in (LOCK, ".DS_Store") for path in folder.iterdir())


def _refuse_used(folder: Path, resume_if: str | None) -> None:
    if _holds_files(folder) and not (resume_if and (folder / resume_if).exists()):
        raise CosimError(
            f"{folder} already exists and is not empty, and cosim never overwrites. "
            "Choose another --out, or remove the folder"
        )
