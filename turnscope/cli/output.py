"""Results go to standard output, and everything else to standard error."""

import io
import shutil
import sys

from turnscope_schemas.text import printable


def buffer_stdout() -> None:
    """With PYTHONUNBUFFERED, Ctrl-Z or any other signal would cut a long write short, and nothing would say so."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), encoding, errors, line_buffering=True)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
