"""Sets up OpenTelemetry to send to turnscope."""

import atexit
import logging
import time
from collections.abc import Mapping
from typing import Literal

from turnscope_exporter.destination import Destination, Signal
from turnscope_exporter.environment import using_only, valid_variables, variable
from turnscope_exporter.sender import EXPORT_TIMEOUT_SECONDS, Batching, Sender

_SIGNALS: tuple[Signal, ...] = ("traces", "logs")
_DELAY_MS = 200
_BATCH_SIZE = 512
# Room for `log_conversation` to send a large backlog at once.
_QUEUE_SIZE = 65_536

_log = logging.getLogger("turnscope")
_senders: list[Sender] = []


def configure(
    *,
    service_name: str | None = None,
    endpoint: str | None = None,
    protocol: Literal["http/protobuf", "grpc"] | None = None,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Send this process's spans and log records to turnscope, by default the one on this machine.

    Each argument replaces its standard `OTEL_*` variable. Providers that the application has set are added to.
    Calling this again replaces the earlier destination.
    """
    if variable("OTEL_SDK_DISABLED").lower() == "true":
        return
    variables = valid_variables()
    with using_only(variables):
        signals = [signal for signal in _SIGNALS if variable(f"OTEL_{signal.upper()}_EXPORTER").lower() != "none"]
        destinations = {signal: Destination(signal, endpoint, protocol, headers) for signal in signals}
    _close()
    with using_only(variables):
        for signal, destination in destinations.items():
            _start_sending(signal, destination, service_name)
    # Exit handlers run last first, so this waits once for both signals before their providers would in turn.
    atexit.register(_close)


def flush() -> bool:
    """Wait until what has ended so far is stored. False if the receiver did not take it."""
    since = _send_now()
    outcomes = [sender.flush(since=since) for sender in _senders]
    return all(outcomes)


def _start_sending(signal: Signal, destination: Destination, service_name: str | None) -> None:
    # Imported only now that invalid variables are hidden, because the SDK reads some as it is imported.
    from turnscope_exporter.providers import send_logs, send_spans

    try:
        sender = Sender(destination, _batching(signal))
    except Exception as error:
        # The arguments have been checked, so the cause is in the environment, and must not stop the program.
        _log.warning("No %s will reach turnscope. Check the OTEL_* variables: %s", signal, error)
        return
    _senders.append(sender)
    (send_spans if signal == "traces" else send_logs)(sender, service_name)


def _close() -> None:
    since = _send_now()
    while _senders:
        _senders.pop().close(since=since)


def _send_now() -> float:
    """Start both signals before waiting for either, so that the waits overlap. Returns when they started."""
    for sender in _senders:
        sender.send_now()
    return time.monotonic()


def _batching(signal: Signal) -> Batching:
    def setting(name: str, default: float) -> int:
        return int(variable(f"OTEL_{'BSP' if signal == 'traces' else 'BLRP'}_{name}") or default)

    return Batching(
        delay_seconds=setting("SCHEDULE_DELAY", _DELAY_MS) / 1000,
        batch_size=setting("MAX_EXPORT_BATCH_SIZE", _BATCH_SIZE) or _BATCH_SIZE,
        queue_size=setting("MAX_QUEUE_SIZE", _QUEUE_SIZE) or _QUEUE_SIZE,
        export_timeout_seconds=setting("EXPORT_TIMEOUT", 0) / 1000 or EXPORT_TIMEOUT_SECONDS,
    )
