"""Runs one case once, as a trace of its own in the form of an experiment's case."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Span, StatusCode

from turnscope.recording.capture import Telemetry, own_tracer
from turnscope.replaying.budget import Budget
from turnscope.replaying.cases import Case, Needs
from turnscope.replaying.checks import expected_verdict, verdicts_of
from turnscope.replaying.outcomes import DivergedError, RecordedError, Run, Verdict
from turnscope.replaying.settings import Settings
from turnscope.replaying.user_code import called, described, takes
from turnscope_schemas import attributes as names


class Runner(Protocol):
    needs: Needs

    async def run(self, case: Case, run: Run, deps: Any, check_budget: Callable[[], None]) -> bool:
        """Fills in what the run gave. Returns whether that is what the recording has."""


class Traces:
    """Keeps the trials' telemetry from the application's exporters, where it would pass for real traffic."""

    def __init__(self, budget: Budget) -> None:
        self.by_id: dict[int, Telemetry] = {}
        self._budget = budget

    def on_span(self, span: ReadableSpan) -> bool:
        if telemetry := self.by_id.get(span.context.trace_id if span.context else 0):
            telemetry.spans.append(span)
            self._budget.add(span)
        return bool(telemetry)

    def on_log(self, log: Any) -> bool:
        if telemetry := self.by_id.get(log.log_record.trace_id):
            telemetry.logs.append(log)
        return bool(telemetry)


@dataclass
class Trials:
    runner: Runner
    settings: Settings
    checks: Sequence[Any]
    budget: Budget
    traces: Traces
    experiment: dict[str, str]
    """The attributes that name it."""

    async def run(self, case: Case, trial: int) -> tuple[Run, list[bytes]]:
        """The outcome, and the OTLP requests that record it."""
        run = Run(case.name, trial, case.turn, case.expected_output, str(uuid.uuid4()))
        with own_tracer().start_as_current_span("replay", Context()) as span:
            telemetry = self.traces.by_id[span.get_span_context().trace_id] = Telemetry()
            started = time.monotonic()
            await self._attempt(case, run)
            if run.error is None:
                await self._judge(run, telemetry.spans[:], time.monotonic() - started)
            self._describe(span, case, run)
        return run, telemetry.take()

    async def _attempt(self, case: Case, run: Run) -> None:
        make_deps, seconds = self.settings.deps, self.settings.timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                deps = await called(make_deps, *[case.turn] * takes(make_deps, 1)) if make_deps else None
                run.outcome = "same" if await self.runner.run(case, run, deps, self.budget.check) else "changed"
        except DivergedError as error:
            run.outcome, run.error = "diverged", str(error)
        except RecordedError as error:
            run.outcome, run.error = "same" if case.turn.error else "failed", str(error)
        except (Exception, SystemExit) as error:
            run.error = f"it passed the time limit of {seconds:g} s" if limit.expired() else described(error)
            if run.error == case.turn.error and self.settings.model == "recorded":
                run.outcome = "same"

    async def _judge(self, run: Run, spans: Sequence[ReadableSpan], seconds: float) -> None:
        if run.expected_output:
            run.verdicts.append(expected_verdict(run.expected_output, run.answer))
        for check in self.checks:
            run.verdicts += await verdicts_of(check, run, spans, seconds, self.settings.timeout)

    def _describe(self, span: Span, case: Case, run: Run) -> None:
        point = case.fork_point
        attributes: dict[str, str | int | None] = {
            **self.experiment,
            names.CONVERSATION_ID: run.conversation_id,
            names.CASE_NAME: run.name,
            names.CASE_TRIAL: run.trial,
            names.CASE_INPUT: run.recorded.user_text,
            names.CASE_EXPECTED_OUTPUT: run.expected_output,
            names.CASE_OUTPUT: run.answer,
            names.CASE_REPLAYED_TURN_ID: run.recorded.turn_id,
            names.CASE_FORKED_FROM: (point or case.turn).conversation_id,
            names.CASE_FORKED_AT_TURN_ID: point.turn_id if point else None,
            names.CASE_OUTCOME: run.outcome,
        }
        span.set_attributes({key: value for key, value in attributes.items() if value is not None})
        for verdict in run.verdicts:
            span.add_event(names.EVALUATION_EVENT, _score(verdict))
        if run.error is not None:
            span.set_status(StatusCode.ERROR, run.error)


def _score(verdict: Verdict) -> dict[str, Any]:
    name, value, comment = verdict
    score = {names.EVALUATION_NAME: name, **({names.EVALUATION_EXPLANATION: comment} if comment else {})}
    if value is None:
        return score | {names.ERROR_TYPE: (comment or "").partition(":")[0]}
    return score | {names.EVALUATION_LABEL if isinstance(value, str) else names.EVALUATION_VALUE: value}
