"""What an export means, whichever transport brought it."""

import logging
from collections.abc import Callable, Iterable

from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from turnscope_collector.decode.records import Batch
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import TurnscopeError, UnavailableError

_log = logging.getLogger(__name__)


class Intake:
    def __init__(self, store: Store) -> None:
        self._store = store

    def refusals(self) -> dict[str, int]:
        return {}

    def export(self, decode: Callable[[], Iterable[Batch]], size: int) -> Message:
        """Returns the reply once the data is on disk. Raises only `TurnscopeError`s.

        Only spans can be rejected, and the empty reply is the same for every signal.
        """
        try:
            rejected = self._store.receive(decode, size).rejected_spans
        except TurnscopeError:
            raise
        except Exception as error:
            # Senders drop a batch that meets an internal error, and keep one that is told to come back.
            _log.debug("An export failed", exc_info=True)
            raise UnavailableError(f"turnscope could not store this: {type(error).__name__}: {error}") from None
        response = ExportTraceServiceResponse()
        if rejected:
            response.partial_success.rejected_spans = rejected
            response.partial_success.error_message = "a span needs a trace id of 16 bytes and a span id of 8, not all 0"
        return response
