"""One replay: checks everything that it can first, then runs the cases a few at a time and stores them."""

import asyncio
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from itertools import product
from typing import Any

from turnscope.recording.capture import listening
from turnscope.recording.recording import PYDANTIC_AI_INSTRUMENTED
from turnscope.replaying.budget import Budget, own_prices
from turnscope.replaying.cases import Case, load_cases
from turnscope.replaying.checks import usable_checks
from turnscope.replaying.function_runner import FunctionRunner
from turnscope.replaying.outcomes import OverBudgetError, Replay, Run
from turnscope.replaying.settings import Settings
from turnscope.replaying.trial import Runner, Traces, Trials
from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.batches import in_batches
from turnscope_reader.chosen_turns import choose_turns
from turnscope_reader.formatting import plural
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError, TurnscopeError
from turnscope_schemas.reader import Reader

# Earlier releases would ignore the hooks that keep a real model or tool from being called.
_OLDEST_PYDANTIC_AI = (2, 82)
_BYTES_AT_ONCE = 8 * 2**20
_SECONDS_BETWEEN_WRITES = 2


class Experiment:
    def __init__(self, reader: Reader, filter: str, agent: Any, settings: Settings) -> None:
        runner, checks = _runner(agent, settings), usable_checks(settings.checks)
        self.cases, left_out = load_cases(reader, choose_turns(reader, filter), runner.needs)
        if not self.cases:
            more = f" ({plural(len(left_out) - 1, 'more turn')} cannot be either)" if left_out[1:] else ""
            raise InvalidInputError(f"nothing can be replayed: {left_out[0]}{more}")
        # If the results cannot be stored, this empty write fails before any money is spent.
        warning = write_otlp(reader)
        self.warnings = [f"Left out: {reason}" for reason in left_out] + ([f"Warning: {warning}"] if warning else [])
        name = settings.name or f"replay-{datetime.now():%Y%m%d-%H%M%S}"
        self.result = Replay(name, str(uuid.uuid4()), left_out=left_out)
        about = {
            names.EXPERIMENT_ID: self.result.experiment_id,
            names.EXPERIMENT_NAME: name,
            names.EXPERIMENT_DATASET: filter or "every turn",
        }
        budget = Budget(settings.budget, own_prices(reader) if settings.budget else ())
        self._trials = Trials(runner, settings, checks, budget, Traces(budget), about)
        self._reader = reader
        self._unwritten: set[bytes] = set()
        self._reserved = 0.0

    async def run(self, on_run: Callable[[Run], None] = lambda run: None) -> None:
        """If it is cancelled, the runs that had finished are still stored."""
        settings, has_receiver = self._trials.settings, self._reader.endpoints() is not None
        waiting = ((case, trial) for trial, case in product(range(1, settings.repeat + 1), self.cases))
        count = min(settings.concurrency, settings.repeat * len(self.cases))
        with listening(self._trials.traces), PYDANTIC_AI_INSTRUMENTED:
            workers = [asyncio.create_task(self._work(waiting, on_run)) for _ in range(count)]
            try:
                while (await asyncio.wait(workers, timeout=_SECONDS_BETWEEN_WRITES))[1]:
                    # With no receiver, results wait: opening the file changes the umask while the agent runs.
                    if has_receiver:
                        with suppress(TurnscopeError):
                            await asyncio.to_thread(self._write)
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                self._write()
        places = {case.name: place for place, case in enumerate(self.cases)}
        self.result.runs.sort(key=lambda run: (places[run.name], run.trial))

    async def _work(self, waiting: Iterator[tuple[Case, int]], on_run: Callable[[Run], None]) -> None:
        for case, trial in waiting:
            expected = (case.turn.cost_usd or 0) * (self._trials.settings.model == "live")
            try:
                self._trials.budget.check(self._reserved + expected)
            except OverBudgetError as error:
                self.result.stopped = str(error)
            if self.result.stopped:
                return
            self._reserved += expected
            run, requests = await self._trials.run(case, trial)
            self._reserved -= expected
            self._unwritten.update(requests)
            self.result.runs.append(run)
            on_run(run)

    def _write(self) -> None:
        """Writing a request twice does no harm, so each stays here until it is known to be stored."""
        for batch in in_batches(list(self._unwritten), _BYTES_AT_ONCE, len):
            write_otlp(self._reader, *batch)
            self._unwritten.difference_update(batch)


def _runner(agent: Any, settings: Settings) -> Runner:
    """If Pydantic AI has not been imported, nothing can be one of its agents."""
    if (module := sys.modules.get("pydantic_ai.agent")) and isinstance(agent, module.AbstractAgent):
        installed = version("pydantic-ai-slim")
        if tuple(map(int, re.findall(r"\d+", installed)[:2])) < _OLDEST_PYDANTIC_AI:
            oldest = ".".join(map(str, _OLDEST_PYDANTIC_AI))
            raise InvalidInputError(f"replay needs Pydantic AI {oldest} or later, and this is {installed}")
        from turnscope.replaying.pydantic_ai.runner import AgentRunner

        return AgentRunner(agent, settings)
    if callable(agent) and not isinstance(agent, type):
        return FunctionRunner(agent, settings)
    what = f"the class {agent.__name__}" if isinstance(agent, type) else f"an object of type {type(agent).__name__}"
    raise InvalidInputError(f"{what} is no agent: give a Pydantic AI agent, or a function of (prompt, history)")
