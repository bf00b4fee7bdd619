"""Records share one object for their resource and scope, so it is rewritten once for all of them."""

from collections.abc import Callable

from turnscope_collector.decode.records import Batch, Log, Origin, Span


def rewrite_origins(batch: Batch, rewrite: Callable[[Origin], Origin]) -> None:
    records: list[Span | Log] = [*batch.spans, *batch.logs]
    before = after = None
    for record in records:
        if after is None or record.origin is not before:
            before, after = record.origin, rewrite(record.origin)
        record.origin = after
