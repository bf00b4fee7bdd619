"""Tells a process that is stopped, as by Ctrl-Z, from one that is only busy."""

from pathlib import Path

from turnscope_schemas.errors import UnavailableError


class SuspendedError(UnavailableError):
    def __init__(self, database: Path, pid: int) -> None:
        super().__init__(f"process {pid} owns {database}, and is suspended; resume it with `fg` or `kill -CONT {pid}`")


def is_suspended(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except (psutil.Error, ValueError):
        return False
