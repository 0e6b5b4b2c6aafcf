"""Any exception as one line for a user, with a remedy where its cause tells one."""

import errno

from cosim_protocol.errors import CosimError

STORAGE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def problem_of(error: BaseException) -> str:
    match error:
        case KeyboardInterrupt():
            return "Interrupted"
        case CosimError():
            return str(error)
        case MemoryError():
            return "Memory ran out. Use fewer vehicles, poles or steps, or fewer --workers"
        case OSError() if error.errno in STORAGE_FAULTS:
            return f"Cannot write the output: {error.strerror}. Make room, or choose another --out"
        case OSError(filename=str(path)):
            return f"Cannot use {path}: {error.strerror}. Check the path and its permissions"
    return f"{type(error).__name__}: {error}"
