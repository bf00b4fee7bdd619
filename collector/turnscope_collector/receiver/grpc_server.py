"""The gRPC port. Handlers take the raw bytes, so that a bad request is explained just as it is over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from turnscope_collector.decode.body import MAX_REQUEST_BYTES
from turnscope_collector.decode.protobuf import protobuf_pieces
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.failures import failure_of, report
from turnscope_collector.receiver.http_server import GRACE_SECONDS
from turnscope_collector.receiver.intake import Intake
from turnscope_collector.receiver.ports import joined, port_in_use
from turnscope_schemas.errors import TurnscopeError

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
_THREADS = 16


class GrpcServer:
    def __init__(self, intake: Intake, addresses: list[str], port: int) -> None:
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.unary_unary_rpc_method_handler(partial(_export, intake, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        self._server = grpc.server(ThreadPoolExecutor(_THREADS, "turnscope-grpc"), handlers, options=_OPTIONS)
        try:
            for address in addresses:
                self._server.add_insecure_port(joined(address, port))
        except RuntimeError:
            raise port_in_use(port, "--grpc-port") from None
        self._server.start()

    def stop(self) -> None:
        self._server.stop(GRACE_SECONDS).wait()


def _export(intake: Intake, signal: Signal, body: bytes, context: grpc.ServicerContext) -> bytes:
    try:
        return intake.export(partial(protobuf_pieces, body, signal), len(body)).SerializeToString()
    except TurnscopeError as error:
        report(error)
        context.abort(failure_of(error).grpc, str(error))
