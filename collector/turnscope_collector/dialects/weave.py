"""Weave's Conversation API, which follows the conventions. It has no call id, so only ancestry marks a sub-agent."""

from collections.abc import Sequence

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects import standard
from turnscope_collector.dialects.dialect import Dialect
from turnscope_collector.neutral.step import Step


def _read(span: Span, logs: Sequence[Log]) -> Step:
    return standard.read_as(span, standard.kind_of(span))


DIALECT = Dialect(name="weave", claims=lambda span: span.origin.scope_name.startswith("weave."), read=_read)
