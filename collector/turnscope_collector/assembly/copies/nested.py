"""Folds the layers that record one event, such as a framework's span and its client's, into the outermost."""

from itertools import pairwise

from msgspec.structs import replace

from turnscope_collector.assembly.copies.merging import merged
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.assembly.tree import Node, Tree
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step

_BILLED = (Kind.LLM, Kind.EMBEDDING)


def fold_layers(tree: Tree) -> None:
    # Innermost first, so that each node's children are whole calls by the time it is reached.
    for node in reversed(tree.nodes()):
        if node.children:
            _fold(node)


def _fold(node: Node) -> None:
    if wrappers := [child for child in node.children if child.step.kind is Kind.WRAPPER]:
        for wrapper in wrappers:
            _lend_words(wrapper)
        node.children = [
            each for child in node.children for each in (child.children if child.step.kind is Kind.WRAPPER else [child])
        ]
    layers = [child for child in node.children if child.step.kind is node.step.kind and _is_layer(node, child.step)]
    if not layers:
        return
    if calls := _separate_calls(layers):
        _hold(node, calls)
        return
    folded = set(layers)
    node.children = [child for child in node.children if child not in folded]
    answers = []
    # Of several tries side by side, the last is the one that answered.
    for layer in sorted(layers, key=lambda layer: (layer.step.end_ns, layer.step.span_id), reverse=True):
        node.children += layer.children
        node.attempts += (layer.step, *layer.attempts) if layer.step.is_attempt else layer.attempts
        if not layer.step.is_attempt and _is_named_alike(node.step, layer.step):
            node.step = merged(node.step, layer.step)
            answers.append(layer.step)
    step = node.step
    if answers and not (step.error or step.outputs or step.result is not None or step.usage != NO_USAGE):
        step.error = answers[0].error


def _lend_words(wrapper: Node) -> None:
    """Some libraries have the words on the span round a call, and only the figures on the call's own."""
    calls = [child for child in wrapper.children if child.step.kind is Kind.LLM]
    if wrapper.step.is_generic and len(calls) == 1:
        call, outer = calls[0].step, wrapper.step
        if not (call.inputs and call.outputs):
            outputs = call.outputs or (() if call.error else outer.outputs[-1:])
            calls[0].step = replace(call, inputs=call.inputs or outer.inputs, outputs=outputs)


def _is_layer(node: Node, inner: Step) -> bool:
    outer = node.step
    if outer.kind is Kind.TOOL:
        if outer.tool_call_id and inner.tool_call_id:
            return inner.is_relay or outer.tool_call_id == inner.tool_call_id
        is_untold = outer.arguments is None or inner.arguments is None
        is_repeat = outer.tool_name == inner.tool_name if is_untold else outer.arguments == inner.arguments
        is_other_record = inner.is_generic or outer.is_relay or inner.instrumentor != outer.instrumentor
        return inner.is_relay or ((is_other_record or is_repeat) and _is_named_alike(outer, inner))
    if outer.kind is Kind.AGENT:
        is_same = bool(outer.agent_name) and outer.agent_name == inner.agent_name
        return is_same and len(node.children) == 1 and inner.instrumentor != outer.instrumentor and not node.is_missing
    return len(node.children) > 1 or not _is_another_call(outer, inner)


def _is_another_call(outer: Step, inner: Step) -> bool:
    """Such as a guard's check of the prompt. A gateway's record of the same call may differ too, but not in all."""
    facts = [
        (
            step.response_id,
            step.usage.output_tokens,
            step.inputs and step.inputs[-1].marks,
            step.outputs and step.outputs[-1].marks,
        )
        for step in (outer, inner)
    ]
    return all(ours and theirs and ours != theirs for ours, theirs in zip(*facts, strict=True))


def _is_named_alike(outer: Step, inner: Step) -> bool:
    """A client may put the server's name before the name of each of its tools."""
    return (outer.tool_name or "").endswith(inner.tool_name or "") or not outer.tool_name


def _separate_calls(layers: list[Node]) -> list[Node]:
    """A library does not record one call twice side by side, so two of its spans with usage are two calls."""
    billed = [
        layer
        for layer in layers
        if layer.step.kind in _BILLED and layer.step.usage != NO_USAGE and not layer.step.is_attempt
    ]
    if not billed:
        return _growing(layers)
    billed.sort(key=lambda layer: in_time(layer.step))
    by_instrumentor = sorted([layer.step for layer in billed], key=lambda step: step.instrumentor)
    return billed if any(_are_two_calls(*pair) for pair in pairwise(by_instrumentor)) else []


def _are_two_calls(earlier: Step, later: Step) -> bool:
    has_one_id = earlier.response_id is not None and earlier.response_id == later.response_id
    return earlier.instrumentor == later.instrumentor and (not has_one_id or earlier.end_ns <= later.start_ns)


def _growing(layers: list[Node]) -> list[Node]:
    """Spans with no usage are separate calls if each was given more than the one before."""
    layers = sorted(layers, key=lambda layer: in_time(layer.step))
    sizes = [len(layer.step.inputs or ()) if layer.step.kind is Kind.LLM else 0 for layer in layers]
    return layers if len(sizes) > 1 and all(0 < one < other for one, other in pairwise(sizes)) else []


def _hold(node: Node, calls: list[Node]) -> None:
    """The span lies round a whole loop. It becomes a wrapper, and gives its words to the first and the last call."""
    outer, first, last = node.step, calls[0], calls[-1]
    first.step = replace(first.step, inputs=first.step.inputs or outer.inputs, query=first.step.query or outer.query)
    last.step = replace(last.step, outputs=last.step.outputs or outer.outputs)
    if all(call.step.usage == NO_USAGE for call in calls):
        last.step.usage = outer.usage
    for call in calls:
        call.step = merged(call.step, replace(_silent(outer), response_id=None, finish_reason=None))
    node.step = replace(_silent(outer), kind=Kind.WRAPPER, is_generic=outer.kind is not Kind.LLM)


def _silent(step: Step) -> Step:
    return replace(step, inputs=None, outputs=(), usage=NO_USAGE, query=None, time_to_first_chunk_ms=None)
