"""The gRPC port. Handlers take the raw bytes, so that a bad request is refused just as it is over HTTP."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc

from turnscope_collector.decode.body import MAX_REQUEST_BYTES, PROTOBUF, TOO_LARGE
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.export_service import ExportService
from turnscope_collector.receiver.failures import as_turnscope_error, failure_of
from turnscope_collector.receiver.http_server import GRACE_SECONDS
from turnscope_collector.receiver.ports import host_and_port, port_in_use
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
    # By default a sender whose keepalives come more often than every five minutes is cut off, as "too_many_pings".
    ("grpc.http2.max_ping_strikes", 0),
]
_THREADS = 48
_MAX_READS = 32
_MAX_NEW_READS = 3
_NEW_READ_SECONDS = 0.25


class GrpcServer:
    def __init__(self, service: ExportService, addresses: list[str], port: int, tls: Tls | None) -> None:
        self._service = service
        self._read_limiter = _ReadLimiter()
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
                    self._server.add_secure_port(host_and_port(address, port), credentials)
                else:
                    self._server.add_insecure_port(host_and_port(address, port))
        except RuntimeError:
            raise port_in_use(port, "--grpc-port") from None
        self._server.start()

    def stop(self) -> None:
        self._server.stop(GRACE_SECONDS).wait()

    def _export(self, signal: Signal, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        service = self._service
        headers = {name: value for name, value in context.invocation_metadata() if isinstance(value, str)}
        try:
            service.auth.check_origin(headers.get("origin"), is_export=True)
            service.auth.check_sender(headers.get("authorization", ""))
            with self._read_limiter.slot(context):
                body = next(messages)
            with service.backlog.reservation() as reserve:
                reserve(len(body))
                return service.export(body, PROTOBUF, signal).SerializeToString()
        except (StopIteration, grpc.RpcError):
            # The library has answered already, or the sender has gone, and it does not say which.
            service.refusals.note(
                "too large or cut off (gRPC)", f"an export that was cut off or too large: {TOO_LARGE}"
            )
            context.abort(grpc.StatusCode.CANCELLED, "no whole message arrived")
        except Exception as error:
            refusal = as_turnscope_error(error)
            service.refusals.note_request(refusal)
            context.abort(failure_of(refusal).grpc, str(refusal)[:1000])


class _ReadLimiter:
    """Limits how many messages are read at once, because a message's size is unknown until it is in memory.

    A slow read soon stops counting as new, so it cannot block others. It still holds a thread, so there is a total too.
    """

    def __init__(self) -> None:
        self._began: dict[grpc.ServicerContext, float] = {}
        self._changed = threading.Condition()

    @contextmanager
    def slot(self, context: grpc.ServicerContext) -> Iterator[None]:
        with self._changed:
            while not self._changed.wait_for(self._has_room, _NEW_READ_SECONDS):
                pass
            if len(self._began) >= _MAX_READS:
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
        recently = time.monotonic() - _NEW_READ_SECONDS
        return sum(began > recently for began in self._began.values()) < _MAX_NEW_READS
