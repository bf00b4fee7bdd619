"""Judges a run: by a mark's expected answer, by the user's functions, and by pydantic-evals evaluators."""

import asyncio
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from turnscope.recording.capture import own_tracer
from turnscope.replaying.differences import canonical
from turnscope.replaying.outcomes import Run, Verdict
from turnscope.replaying.user_code import called, described, takes
from turnscope_reader.transcript.values import structure
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError

_QUOTED_CHARACTERS = 300


def usable_checks(given: Sequence[Any]) -> list[Any]:
    checks = [check for each in given for check in (each if isinstance(each, list | tuple) else [each])]
    for check in checks:
        if isinstance(check, type) or not (_is_evaluator(check) or (callable(check) and takes(check, 1))):
            raise InvalidInputError(f"{_name(check)} is no check: give a function of one run, or an evaluator instance")
    return checks


def expected_verdict(expected: str, answer: str | None) -> Verdict:
    """Structured answers must be equal. Text must contain the expected words, in any case and spacing."""
    if structure(expected) is not None and structure(answer) is not None:
        is_met = canonical(expected) == canonical(answer)
    else:
        words = r"\s+".join(map(re.escape, expected.casefold().split()))
        # Not inside a longer word or number, except in scripts that are written without spaces.
        is_met = bool(re.search(rf"(?<![a-z\d])(?<!\d[.,]){words}(?![a-z\d]|[.,]\d)", (answer or "").casefold()))
    told = f"wanted {expected[:_QUOTED_CHARACTERS]!r}, got {(answer or '')[:_QUOTED_CHARACTERS]!r}"
    return Verdict("expected", is_met, None if is_met else told)


async def verdicts_of(
    check: Any, run: Run, spans: Sequence[ReadableSpan], seconds: float, timeout: float
) -> list[Verdict]:
    """The check runs in an evaluator's span, so that any agent which it starts counts as a judge."""
    name = _name(check)
    attributes = {names.OPERATION: "evaluation", names.EVALUATION_NAME: name}
    with own_tracer().start_as_current_span(f"evaluation {name}", attributes=attributes):
        try:
            call = (check.evaluate, _evaluator_context(run, spans, seconds)) if _is_evaluator(check) else (check, run)
            return list(_verdicts(name, await asyncio.wait_for(called(*call), timeout)))
        except AssertionError as error:
            return [Verdict(name, False, str(error) or None)]
        except Exception as error:
            return [Verdict(name, None, described(error))]


def _verdicts(name: str, result: Any) -> Iterator[Verdict]:
    if isinstance(result, Mapping):
        yield from (verdict for key, each in result.items() for verdict in _verdicts(str(key), each))
    elif result is None:
        yield Verdict(name, True)  # Its assertions held.
    elif isinstance(value := getattr(result, "value", result), bool | int | float | str):
        yield Verdict(name, value, getattr(result, "reason", None))
    else:
        raise TypeError(f"a check returns a bool, a number, a label or a dict of those, not {result!r}")


def _is_evaluator(check: Any) -> bool:
    """If pydantic-evals has not been imported, nothing can be one of its evaluators."""
    module = sys.modules.get("pydantic_evals.evaluators")
    return module is not None and isinstance(check, module.Evaluator)


def _name(check: Any) -> str:
    if _is_evaluator(check):
        return str(check.get_default_evaluation_name())
    return str(getattr(check, "__name__", type(check).__name__))


def _evaluator_context(run: Run, spans: Sequence[ReadableSpan], seconds: float) -> Any:
    from pydantic_evals.evaluators import EvaluatorContext
    from pydantic_evals.otel import SpanTree

    tree = SpanTree()
    tree.add_readable_spans(list(spans))
    return EvaluatorContext(
        name=run.name,
        inputs=run.recorded.user_text,
        metadata=run.recorded,
        expected_output=run.expected_output,
        output=run.output,
        duration=seconds,
        _span_tree=tree,
        attributes={},
        metrics={},
    )
