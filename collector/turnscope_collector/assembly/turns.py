"""Sums up each turn of a trace."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from xxhash import xxh3_64_intdigest

from turnscope_collector.assembly.calls import total
from turnscope_collector.assembly.cost import count_unpriced
from turnscope_collector.assembly.grouping import group
from turnscope_collector.assembly.hints import turn_hints
from turnscope_collector.assembly.keys import history_keys, response_key
from turnscope_collector.assembly.runs import read_dialogue
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.assembly.tree import RETRIEVALS, RUNS, Tree
from turnscope_collector.normalised.message import ASSISTANT, USER, Message
from turnscope_collector.normalised.step import BACKGROUND, Kind, Step, Usage


def assemble(trace_id: str, steps: Mapping[str, Step]) -> list[Segment]:
    """`steps` holds one step for each span of the trace, by span id."""
    return [_segment(trace_id, tree) for tree in group(steps)]


def _segment(trace_id: str, tree: Tree) -> Segment:
    head = tree.root.step
    dialogue = read_dialogue(tree.root)
    own = [each.step for each in dialogue.steps if each.place.depth == 0 and each.step.kind not in RETRIEVALS]
    agents = [step for step in own if step.kind is Kind.AGENT]
    calls, said = dialogue.main_calls, dialogue.main_messages
    first, last = (agents[0], agents[-1]) if agents else (head, head)
    spans = [head, *tree.inside]
    # A run's span covers its steps. Without one, the turn lasts as long as they do.
    timed = spans if tree.root.is_missing or head.kind not in RUNS else [head]

    last_call = max(reversed(calls), key=attrgetter("end_ns"), default=None)
    call_id = head.call_id or first.call_id
    error = None if tree.root.is_missing else head.error or last.error or (last_call.error if last_call else None)
    status = "error" if error else "incomplete" if tree.root.is_missing or head.is_unfinished else "ok"
    before = _history_before(first, calls)
    conversation_id = _conversation_id(tree, own)
    return Segment(
        turn_id=call_id or head.span_id,
        turn_digest=xxh3_64_intdigest((call_id or f"{trace_id}/{head.span_id}").encode()),
        span_id=head.span_id,
        start_ns=min([step.start_ns for step in timed]),
        end_ns=max([step.end_ns for step in timed]),
        status=status,
        error=error,
        conversation_id=conversation_id,
        conversation_name=tree.above.conversation_name or first.conversation_name,
        agent_name=first.agent_name,
        model=(calls[-1].model if calls else None) or last.model,
        service_name=head.service_name,
        producer=(own[0] if own else head).producer,
        is_imported=head.is_imported,
        has_run=head.kind in RUNS,
        hints=turn_hints(spans, dialogue, is_complete=not tree.root.is_missing, has_id=conversation_id is not None),
        attributes=tree.above.attributes,
        resource=next((step.resource for step in spans if step.resource), {}),
        user_text=_prompt(said),
        assistant_text=_answer(said, last, is_finished=status == "ok"),
        usage=total([*dialogue.usages, *[Usage(cost_usd=each.cost_usd) for each in dialogue.embedding_usages]]),
        error_count=dialogue.error_count,
        unpriced_call_count=count_unpriced(dialogue.steps, dialogue.usages + dialogue.embedding_usages),
        messages=dialogue.messages,
        steps=dialogue.steps,
        history_length=len(before),
        offers=[*map(response_key, head.known_as), *_offers(last, calls, said)],
        seeks=[*map(response_key, head.continues), *_seeks(before, [head, first, *calls[:1]])],
        purpose=BACKGROUND if head.is_background else None,
    )


def _conversation_id(tree: Tree, own: Sequence[Step]) -> str | None:
    above = tree.above
    if above.chosen_conversation_id:
        return above.chosen_conversation_id
    for step in tree.inside:
        if step.chosen_conversation_id:
            return step.chosen_conversation_id
    if stated := above.conversation_id or above.session_id:
        return stated
    for step in (*own, *tree.inside):
        if found := step.outer_conversation_id or step.conversation_id or step.session_id:
            return found
    return None


def _prompt(said: Sequence[Message]) -> str | None:
    texts = []
    for message in said:
        if message.role == ASSISTANT:
            break
        if message.role == USER and message.text:
            texts.append(message.text)
    return "\n\n".join(texts) or None


def _answer(said: Sequence[Message], run: Step, is_finished: bool) -> str | None:
    replies = [message for message in said if message.role == ASSISTANT]
    if replies and replies[-1].text and not replies[-1].calls_tools and (is_finished or said[-1] is replies[-1]):
        return replies[-1].text
    if not is_finished:
        return None
    return run.structured_output or next((reply.text for reply in reversed(replies) if reply.text), None)


def _history_before(run: Step, calls: Sequence[Step]) -> Sequence[Message]:
    if run.history is not None and run.history_start:
        return run.history[: run.history_start]
    return (calls[0].inputs if calls else None) or run.inputs or ()


def _offers(run: Step, calls: Sequence[Step], said: Sequence[Message]) -> list[int]:
    answered = next((call for call in reversed(calls) if call.outputs or call.response_id), None)
    keys = [response_key(answered.response_id)] if answered and answered.response_id else []
    if run.history is not None:
        keys += history_keys(run.history)[-1]
    elif (source := answered or run).inputs:
        keys += history_keys((*source.inputs, *source.outputs))[-1]
        if answered and said and said[-1].role == ASSISTANT and said[-1] not in answered.outputs:
            # The agent reworded the model's reply, and the application may replay either.
            keys += history_keys((*source.inputs, said[-1]))[-1]
        if answered and said and len(run.outputs) == 1 and run.outputs[0].text != said[-1].text:
            # A stream's replies were run together, and may be replayed so.
            keys += history_keys((*source.inputs, *run.outputs))[-1]
    return list(dict.fromkeys(keys))


def _seeks(before: Sequence[Message], openers: Sequence[Step]) -> list[int]:
    previous = next((step.previous_response_id for step in openers if step.previous_response_id), None)
    keys = [key for keys in reversed(history_keys(before)) for key in keys]
    return [response_key(previous), *keys] if previous else keys
