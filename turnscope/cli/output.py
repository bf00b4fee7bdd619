"""Results go to standard output, and everything else to standard error."""

import shutil
import sys

from turnscope_schemas.text import printable


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def emit(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
