"""Marks the calls whose history was trimmed, and says what each one lost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from turnscope_reader.formatting import plural
from turnscope_reader.queries.sql import Sql, sql, values
from turnscope_reader.queries.trimming import trimmed_calls
from turnscope_reader.transcript.call_pairs import CallPair, call_pairs
from turnscope_reader.transcript.context import compared, fetch_contexts
from turnscope_reader.transcript.entries import HistoryChange
from turnscope_reader.transcript.lineage import turn_key
from turnscope_reader.transcript.rows import SpanKey, TurnRows, apart, in_turns, span_key
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import LlmCall

# A conversation's contexts are quadratic in size. Reading and comparing this many messages takes about 0.1 s.
_MOST_MESSAGES = 3_000


def history_changes(reader: Reader, turns: Sequence[TurnRows]) -> Iterator[HistoryChange]:
    if len(turns) == 1 and turns[0].turn.llm_call_count < 2:
        return
    by_key = {turn_key(rows.turn): rows for rows in turns}
    scopes = [_scope([by_key[key] for key in group]) for group in apart(by_key)]
    queries = [sql("SELECT * FROM {calls}", calls=trimmed_calls(scope)) for scope in scopes]
    found = [row for query in queries for row in query.run(reader).to_pylist()]
    trimmed = {(row["trace_id"], row["span_id"]): row for row in found}
    pairs = _comparable(turns, {span: row["previous_span_id"] for span, row in trimmed.items()}) if found else {}
    calls = [call for pair in pairs.values() for call in (pair.call, pair.previous) if call]
    contexts = fetch_contexts(reader, calls, are_whole=False)
    for rows in turns:
        for call in (step for step in rows.steps if isinstance(step, LlmCall) and span_key(step) in trimmed):
            span = span_key(call)
            before, now = trimmed[span]["previous_messages"], trimmed[span]["messages"]
            roughly = (
                f"from {before:,} to {plural(now, 'message')}" if now < before else "messages dropped or rewritten"
            )
            context = compared(pairs[span], contexts) if span in pairs else None
            yield HistoryChange(
                turn=rows.turn,
                span=span,
                llm_call=call,
                remark=(context and context.losses) or roughly,
                changes=[each for each in context.changes if each.fate not in ("kept", "added")] if context else (),
            )


def _scope(turns: Sequence[TurnRows]) -> Sql:
    """These turns; or their whole conversations, if some agent's previous call may lie further back."""
    agents = [{step.agent_name for step in rows.steps if _has_context(step)} for rows in turns]
    if turns[0].turn.turn_index > 1 and set().union(*agents) - agents[0]:
        return sql("conversation_id IN ({ids})", ids=values({rows.turn.conversation_id for rows in turns}))
    return in_turns([turn_key(rows.turn) for rows in turns])


def _has_context(step: object) -> bool:
    return isinstance(step, LlmCall) and step.context_length > 0 and not step.depth


def _comparable(turns: Sequence[TurnRows], previous_span_ids: dict[SpanKey, str]) -> dict[SpanKey, CallPair]:
    """As many of each conversation's trimmed calls as there is time to compare, if the call before is at hand."""
    conversations: dict[str, list[TurnRows]] = defaultdict(list)
    for rows in turns:
        conversations[rows.turn.conversation_id].append(rows)
    chosen = {}
    messages: Counter[str] = Counter()
    for conversation_id, own in conversations.items():
        for span, pair in call_pairs(own).items():
            if pair.previous and pair.previous.span_id == previous_span_ids.get(span):
                messages[conversation_id] += pair.call.context_length + pair.previous.context_length
                if messages[conversation_id] <= _MOST_MESSAGES:
                    chosen[span] = pair._replace(is_trimmed=True)
    return chosen
