"""`turnscope serve`."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from turnscope.cli.output import tell
from turnscope.cli.receiver_options import with_receiver_options
from turnscope_collector.receiver.settings import Settings

if TYPE_CHECKING:
    from turnscope_collector.store.store import Store

Beside = Callable[[], AbstractContextManager[None]]
"""Starts what runs for as long as the receiver does."""


@with_receiver_options
def serve(settings: Settings) -> None:
    """Receive telemetry, with no viewer."""
    serve_until_stopped(settings)


def serve_until_stopped(
    settings: Settings, prepare: Callable[["Store"], None] | None = None, beside: Beside = nullcontext
) -> None:
    from turnscope_collector.receiver.running import receiving

    terminal = logging.StreamHandler()
    # Tracebacks go to the error log only.
    terminal.addFilter(lambda record: not record.exc_info)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[terminal])
    stopped = threading.Event()

    def get_ready(store: "Store") -> None:
        if prepare:
            prepare(store)
        # Not sooner, so that Ctrl-C ends a wait for the database. Not later, or a first request could be cut short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())

    with receiving(settings, get_ready) as receiver, beside():
        http_url, grpc_url, warnings = receiver.endpoints
        tell(f"Receiving OTLP at {http_url} (HTTP) and {grpc_url} (gRPC), into {receiver.store.path}")
        for warning in warnings:
            tell(f"Warning: {warning}")
        # With a timeout, because a signal that lands on another thread does not wake this one.
        while not stopped.wait(0.5):
            pass
