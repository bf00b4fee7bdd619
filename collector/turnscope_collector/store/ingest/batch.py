"""A request made ready to store. This is most of the work and needs no database, so any process can do it."""

from collections.abc import Iterable

import pyarrow as pa
from msgspec import Struct

from turnscope_collector import error_log
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.assistants.registry import add_session_steps
from turnscope_collector.normalised.billing import OwnPrices
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.ingest.packed import Packed, Sessions, pack
from turnscope_collector.store.rows import ContentRow, LogRow, SpanRow
from turnscope_collector.store.rules import Rules

# Storing turns takes twice as long as storing a few spans, so a small request is answered before it is derived.
_FEWEST_SPANS_TO_DERIVE = 64
# Large values cost more to read back than to derive while they are at hand.
_FEWEST_BYTES_TO_DERIVE = 2**19


class PreparedBatch(Struct, eq=False):
    trace_ids: list[str]
    spans: pa.Table
    logs: pa.Table
    contents: pa.Table
    rejected_spans: int
    spanless_traces: set[int]
    sessions: Sessions
    has_only_inner_spans: bool
    size: int
    """Bytes of facts."""
    derived_rows: DerivedRows | None = None
    """The turns, which are used for each trace that has no other spans or logs."""
    own_prices: OwnPrices = ()
    """Those that the turns were priced by. The user may change them before the batch is written."""

    @classmethod
    def of(cls, pieces: Iterable[Batch], rules: Rules) -> "PreparedBatch":
        packed, steps, file_rows = pack(pieces, rules)
        batch = cls.of_facts(packed)
        is_large = sum([row.size for row in packed.spans]) >= _FEWEST_BYTES_TO_DERIVE
        try:
            if is_large or len(packed.spans) + len(file_rows) >= _FEWEST_SPANS_TO_DERIVE:
                add_session_steps(steps, file_rows, {})
                batch.derived_rows, batch.own_prices = DerivedRows.of(steps, rules.own_prices), rules.own_prices
        except Exception as error:
            # The facts come first. The writer tries again a trace at a time, and records the problem.
            error_log.record(error)
        return batch

    @classmethod
    def of_facts(cls, packed: Packed) -> "PreparedBatch":
        spans, logs = as_table(SpanRow, packed.spans), as_table(LogRow, packed.logs)
        contents = as_table(ContentRow, list(map(ContentRow, packed.contents, packed.contents.values())))
        return cls(
            trace_ids=packed.trace_ids,
            spans=spans,
            logs=logs,
            contents=contents,
            rejected_spans=packed.rejected_spans,
            spanless_traces=packed.spanless_traces,
            sessions=packed.sessions,
            has_only_inner_spans=packed.has_only_inner_spans,
            size=sum([table.get_total_buffer_size() for table in (spans, logs, contents)]),
        )
