"""Handles an OTLP export, from either HTTP or gRPC."""

from functools import partial

from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from turnscope_collector.decode.body import decode_body
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.auth import Auth
from turnscope_collector.receiver.backlog import Backlog
from turnscope_collector.receiver.failures import Refusals
from turnscope_collector.store.store import Store

STALL_SECONDS = 10
"""How long a sender may fall silent in the middle of a request."""

_NO_IDS = "a span needs a trace id of 16 bytes and a span id of 8, not all 0"


class ExportService:
    def __init__(self, store: Store, auth: Auth) -> None:
        self._store = store
        self.auth = auth
        self.backlog = Backlog()
        self.refusals = Refusals()

    def export(self, body: bytes, media_type: str, signal: Signal) -> Message:
        """Returns the reply once the data is on disk.

        Only spans can be rejected, and the empty reply is the same for every signal.
        """
        response = ExportTraceServiceResponse()
        if signal == "metrics":
            return response
        if rejected := self._store.accept(partial(decode_body, body, media_type, signal), len(body)):
            response.partial_success.rejected_spans = rejected
            response.partial_success.error_message = _NO_IDS
            self.refusals.note("spans without valid ids", f"{rejected} of an export's spans: {_NO_IDS}", rejected)
        return response
