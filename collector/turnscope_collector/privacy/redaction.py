"""`--redact`: masks every string of a request, keys included. Only trace ids and span ids are left alone."""

import base64
from contextlib import suppress
from typing import Any

from turnscope_collector.decode import walk
from turnscope_collector.decode.records import Attributes, Batch, Origin
from turnscope_collector.privacy.masking import MASK, Masker
from turnscope_collector.privacy.origins import rewrite_origins

_IDS = ("trace_id", "span_id")


class Redaction:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker

    def __call__(self, batch: Batch) -> Batch:
        masked = self._masker.masked
        for span in batch.spans:
            span.name, span.status_message = masked(span.name), masked(span.status_message)
            span.replace_attributes(self._attributes(span.attributes))
            span.details = self._fields(span.details)
            for event in span.events:
                event.name, event.attributes = masked(event.name), self._attributes(event.attributes)
        for log in batch.logs:
            log.event_name, log.severity_text = masked(log.event_name), masked(log.severity_text)
            log.body, log.attributes = self._value(log.body), self._attributes(log.attributes)
        rewrite_origins(batch, lambda origin: Origin.of(self._attributes(origin.resource), self._fields(origin.scope)))
        return batch

    def _fields(self, fields: Attributes) -> Attributes:
        """Field names come from OTLP, so only the values are masked."""
        return {name: self._field(name, value) for name, value in fields.items()}

    def _field(self, name: str, value: Any) -> Any:
        return value if name in _IDS else list(map(self._fields, value)) if name == "links" else self._value(value)

    def _attributes(self, attributes: Attributes) -> Attributes:
        return {self._masker.masked(key): self._attribute(key, value) for key, value in attributes.items()}

    def _attribute(self, key: str, value: Any) -> Any:
        is_secret = type(value) in (str, int, float) and self._masker.matches_pair(key, value)
        return MASK if is_secret else self._value(value)

    def _value(self, value: Any) -> Any:
        match value:
            case str():
                return self._masker.masked(value)
            case list():
                return list(map(self._value, value))
            case {"bytesValue": str(encoded)} if len(value) == 1:
                with suppress(ValueError):
                    text = base64.b64decode(encoded, validate=True).decode(errors="replace")
                    if (masked := self._masker.masked(text)) != text:
                        return walk.bytes_value(masked.encode())
                return self._attributes(value)
            case dict():
                return self._attributes(value)
        return value
