"""OpenTelemetry's `OTEL_*` variables.

The SDK reads them in its constructors, where it raises at some bad values, and adds their headers to those that it is
given. No argument turns that off, so the variables that must not apply are taken out of the environment meanwhile.
"""

import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_VALID_VALUES = (
    # The variables' names, their valid values, and those values in words.
    (r"EXPORTER_OTLP_(TRACES_|LOGS_)?PROTOCOL", r"grpc|http(/protobuf|/json)?", "http/protobuf or grpc"),
    (r"EXPORTER_OTLP_(TRACES_|LOGS_)?COMPRESSION", r"gzip|deflate|none", "gzip, deflate or none"),
    (r"EXPORTER_OTLP_(TRACES_|LOGS_)?TIMEOUT", r"(?=.*[1-9])\d*\.?\d*|inf", "a number above 0"),
    (r"(BSP|BLRP)_(MAX_\w+_SIZE|EXPORT_TIMEOUT|SCHEDULE_DELAY)|\w+_(COUNT|LENGTH)_LIMIT", r"\d+", "a whole number"),
)

_log = logging.getLogger("turnscope")

_lock = threading.RLock()
if sys.platform != "win32":
    # So that a child is never forked while variables are hidden.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def otel_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("OTEL_")}


def valid_variables() -> dict[str, str]:
    """The specification says to treat an empty value as unset, and to warn of an invalid one and ignore it."""
    return {name: value for name in otel_variables() if (value := variable(name)) and _check(name, value)}


@contextmanager
def using_only(variables: Mapping[str, str]) -> Iterator[None]:
    """In this block, these are the only `OTEL_*` variables."""
    with _lock:
        before = otel_variables()
        changed = [name for name in {*before, *variables} if before.get(name) != variables.get(name)]
        _assign(changed, variables)
        try:
            yield
        finally:
            _assign(changed, before)


def _assign(names: list[str], values: Mapping[str, str]) -> None:
    for name in names:
        if name in values:
            os.environ[name] = values[name]
        else:
            os.environ.pop(name, None)


def _check(name: str, value: str) -> bool:
    for names, values, in_words in _VALID_VALUES:
        if re.fullmatch(names, name.removeprefix("OTEL_")) and not re.fullmatch(values, value.lower()):
            _log.warning("turnscope ignores %s=%r, because it must be %s.", name, value, in_words)
            return False
    return True
