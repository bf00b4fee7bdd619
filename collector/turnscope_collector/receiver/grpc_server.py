"""The gRPC port. Handlers take the raw bytes, so that a bad request is explained just as it is over HTTP."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc

from turnscope_collector.decode.body import MAX_REQUEST_BYTES, PROTOBUF, TOO_LARGE
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.failures import explained, failure_of
from turnscope_collector.receiver.http_server import GRACE_SECONDS
from turnscope_collector.receiver.intake import Intake
from turnscope_collector.receiver.ports import joined, port_in_use
from turnscope_collector.receiver.tls import Tls, pem

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # On by default, and then a second receiver would silently share the port.
    ("grpc.so_reuseport", 0),
]
_THREADS = 48
_MOST_ARRIVING = 32
_ARRIVING_AT_ONCE = 3
_HEAD_START_SECONDS = 0.25


class GrpcServer:
    def __init__(self, intake: Intake, addresses: list[str], port: int, tls: Tls | None) -> None:
        self._intake = intake
        self._arrivals = _Arrivals()
        # The same on the wire as a unary call, and it lets the token be checked before the message is read.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        self._server = grpc.server(ThreadPoolExecutor(_THREADS, "turnscope-grpc"), handlers, options=_OPTIONS)
        credentials = tls and grpc.ssl_server_credentials([(pem(tls.key), pem(tls.certificate))])
        try:
            for address in addresses:
                if credentials:
                    self._server.add_secure_port(joined(address, port), credentials)
                else:
                    self._server.add_insecure_port(joined(address, port))
        except RuntimeError:
            raise port_in_use(port, "--grpc-port") from None
        self._server.start()

    def stop(self) -> None:
        self._server.stop(GRACE_SECONDS).wait()

    def _export(self, signal: Signal, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        intake = self._intake
        headers = {name: value for name, value in context.invocation_metadata() if isinstance(value, str)}
        try:
            intake.admission.check_origin(headers.get("origin"), is_export=True)
            intake.admission.check_sender(headers.get("authorization", ""))
            with self._arrivals.turn(context):
                body = next(messages)
            with intake.backlog.place() as hold:
                hold(len(body))
                return intake.export(body, PROTOBUF, signal).SerializeToString()
        except (StopIteration, grpc.RpcError):
            # The library has answered already, or the sender has gone, and it does not say which.
            intake.refusals.note("too large or cut off (gRPC)", f"an export that was cut off or too large: {TOO_LARGE}")
            context.abort(grpc.StatusCode.CANCELLED, "no whole message arrived")
        except Exception as error:
            refusal = explained(error)
            intake.refusals.note_request(refusal)
            context.abort(failure_of(refusal).grpc, str(refusal)[:1000])


class _Arrivals:
    """A message's size is unknown until it is in memory, so few are read at once. Each holds a thread meanwhile."""

    def __init__(self) -> None:
        self._began: dict[grpc.ServicerContext, float] = {}
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, context: grpc.ServicerContext) -> Iterator[None]:
        with self._changed:
            while not self._changed.wait_for(self._has_room, _HEAD_START_SECONDS):
                pass
            if len(self._began) >= _MOST_ARRIVING:
                slowest = next(iter(self._began))
                del self._began[slowest]
                slowest.cancel()
            self._began[context] = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                self._began.pop(context, None)
                self._changed.notify()

    def _has_room(self) -> bool:
        lately = time.monotonic() - _HEAD_START_SECONDS
        return sum(began > lately for began in self._began.values()) < _ARRIVING_AT_ONCE
