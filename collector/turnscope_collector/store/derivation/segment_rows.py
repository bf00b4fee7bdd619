"""Lays an assembled segment out as rows."""

from collections.abc import Iterator
from itertools import islice

from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.assembly.segment import PlacedStep, Segment
from turnscope_collector.dialects.labels import Labels, read_labels
from turnscope_collector.findings.caching import uncached_token_usd
from turnscope_collector.findings.conversations import is_content_whole, ran_providers_tools
from turnscope_collector.normalised.message import TOOL, TOOL_CALL, Message
from turnscope_collector.normalised.step import BACKGROUND, Kind
from turnscope_collector.store.content.long_values import is_short
from turnscope_collector.store.content.previews import parts_preview
from turnscope_collector.store.content.quoting import quotes, quoting_parts
from turnscope_collector.store.rows import BodyRow, MessageRow, SegmentRow, StepRow, trace_digest


def bodies(segment: Segment) -> list[Message]:
    """Every message that the segment's rows refer to."""
    found = [placed.message for placed in segment.messages]
    for placed in segment.steps:
        if placed.step.kind is Kind.LLM:
            found += placed.step.inputs or placed.step.context or ()
        found += filter(None, (placed.instructions, placed.step.tool_definitions))
    return found


def body_row(message: Message) -> BodyRow:
    parts = None if message.is_plain_text else quoting_parts(message)
    requests = _tool_requests(message) if message.calls_tools else None
    size, preview = len(message.parts_json), parts_preview(message)
    return BodyRow(message.digest, message.role, message.text, message.reasoning, requests, parts, size, preview)


def _tool_requests(message: Message) -> str:
    calls = [part for part in message.parts if part["type"] == TOOL_CALL]
    return "\n".join([f"{call.get('name', '')}({jsontext.as_text(call.get('arguments', ''))})" for call in calls])


def segment_row(trace_id: str, segment: Segment) -> SegmentRow:
    kinds = [placed.step.kind for placed in segment.steps]
    return SegmentRow(
        *segment.usage,
        trace_key=trace_digest(trace_id),
        segment_key=xxh3_64_intdigest(f"{trace_id}/{segment.span_id}/{segment.turn_id}".encode()),
        turn_digest=segment.turn_digest,
        turn_id=segment.turn_id,
        trace_id=trace_id,
        span_id=segment.span_id,
        started_at=segment.start_ns // 1000,
        ended_at=segment.end_ns // 1000,
        status=segment.status,
        error=segment.error,
        conversation_name=segment.conversation_name,
        agent_name=segment.agent_name,
        model=segment.model,
        service_name=segment.service_name,
        producer=segment.producer,
        hints=jsontext.encode(segment.hints) if segment.hints else None,
        user_text=segment.user_text,
        assistant_text=segment.assistant_text,
        attributes=jsontext.encode(segment.attributes),
        resource=jsontext.encode(segment.resource),
        **_labels(segment)._asdict(),
        purpose=segment.purpose,
        experiment_id=segment.experiment_id,
        case_name=segment.case_name,
        llm_call_count=kinds.count(Kind.LLM),
        tool_call_count=kinds.count(Kind.TOOL),
        error_count=segment.error_count,
        unpriced_call_count=segment.unpriced_call_count,
        stated_conversation_id=segment.conversation_id,
        imported=segment.is_imported,
        is_copy=segment.is_copy,
        message_count=len(segment.messages),
        step_count=len(segment.steps),
        history_length=segment.history_length,
        stated_forked_from=segment.forked_from,
        stated_forked_at_turn_id=segment.forked_at_turn_id,
        offers=segment.offers,
        seeks=segment.seeks,
    )


def _labels(segment: Segment) -> Labels:
    """Some producers label only the model calls, and a turn's own span may not have arrived."""
    own = (placed.step.attributes for placed in segment.steps if placed.place.depth == 0)
    return read_labels([segment.attributes, *islice(filter(None, own), 2), segment.resource])


def message_rows(owner: SegmentRow, segment: Segment) -> Iterator[MessageRow]:
    for position, placed in enumerate(segment.messages, 1):
        yield MessageRow(
            trace_key=owner.trace_key,
            segment_key=owner.segment_key,
            position=position,
            depth=placed.place.depth,
            agent_name=placed.place.agent_name,
            run_span_id=placed.place.run_span_id,
            span_id=placed.span_id,
            body_key=placed.message.digest,
        )


def step_rows(owner: SegmentRow, segment: Segment) -> list[StepRow]:
    rows = [_step_row(owner, index, placed) for index, placed in enumerate(segment.steps, 1)]
    results = {
        quote.words: (placed.message.digest, quote.start, len(quote.words))
        for placed in segment.messages
        if placed.message.role == TOOL and is_short(placed.message.text or "")
        for quote in quotes(placed.message)
    }
    for row in rows:
        if row.result in results:
            row.result_key, row.result_start, row.result_length = results[row.result]
            row.result = None
    return rows


def _step_row(owner: SegmentRow, index: int, placed: PlacedStep) -> StepRow:
    step, place = placed.step, placed.place
    row = StepRow(
        *placed.usage,
        trace_key=owner.trace_key,
        segment_key=owner.segment_key,
        kind=step.kind.value,
        step_index=index,
        message_position=placed.message_position,
        depth=place.depth,
        agent_name=place.agent_name,
        run_span_id=place.run_span_id,
        cause_span_id=placed.cause_span_id,
        span_id=step.span_id,
        parent_span_id=step.parent_span_id,
        started_at=step.start_ns // 1000,
        ended_at=step.end_ns // 1000,
        error=step.error,
    )
    if step.kind is Kind.TOOL:
        row.tool_call_id, row.tool_name, row.outcome = step.tool_call_id, step.tool_name, step.outcome
        row.arguments = None if step.arguments is None else jsontext.encode(step.arguments)
        row.result = None if step.result is None else jsontext.as_text(step.result)
        return row
    row.query, row.data_source = step.query, step.data_source
    if step.documents is not None:
        row.documents, row.document_count = jsontext.encode(step.documents), len(step.documents)
    row.agent_id, row.agent_version, row.provider, row.model = (
        step.agent_id,
        step.agent_version,
        step.provider,
        step.model,
    )
    row.instructions_key = placed.instructions.digest if placed.instructions else None
    row.definitions_key = step.tool_definitions.digest if step.tool_definitions else None
    if step.kind is Kind.LLM:
        row.response_id, row.time_to_first_chunk_ms = step.response_id, step.time_to_first_chunk_ms
        row.finish_reason = step.finish_reason or (step.outputs[-1].finish_reason if step.outputs else None)
        row.uncached_token_usd, row.is_content_whole = uncached_token_usd(placed), is_content_whole(step)
        row.ran_providers_tools = ran_providers_tools(step)
        row.context_keys = [message.digest for message in step.inputs or step.context or ()]
        row.purpose = BACKGROUND if step.is_background else None
    return row
