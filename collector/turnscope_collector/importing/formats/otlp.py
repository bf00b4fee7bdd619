"""An OTLP request as JSON, bare or as Tempo's and Jaeger's HTTP APIs wrap it."""

from typing import Any

from turnscope_collector.decode.json import decode_document
from turnscope_collector.importing.formats.format import Format

_KEYS = {"resourceSpans", "resourceLogs", "resourceMetrics", "batches"}
_KEYS |= {"resource_spans", "resource_logs", "resource_metrics"}
_ENVELOPES = ("trace", "result")


def _request(document: Any) -> Any:
    candidates = (document, *map(document.get, _ENVELOPES)) if type(document) is dict else ()
    return next((each for each in candidates if type(each) is dict and not _KEYS.isdisjoint(each)), None)


FORMAT = Format(
    description='OTLP (protobuf, or UTF-8 JSON with "resourceSpans" or "resourceLogs")',
    claims=lambda document: _request(document) is not None,
    read=lambda document: decode_document(_request(document)),
)
