"""Runs a Pydantic AI agent on a case."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic_ai import DeferredToolRequests
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
)
from pydantic_ai.models.test import TestModel
from pydantic_core import to_json

from turnscope.replaying.cases import Case, Needs
from turnscope.replaying.differences import canonical, text_difference
from turnscope.replaying.outcomes import DivergedError, Run, ToolRequest, answer_of
from turnscope.replaying.pydantic_ai.interception import INTERCEPTING, TrialState, current_trial
from turnscope.replaying.pydantic_ai.recorded_replies import RecordedReplies
from turnscope.replaying.pydantic_ai.tool_results import resumed_with, user_content
from turnscope.replaying.recorded_tools import RecordedTools
from turnscope.replaying.settings import Settings
from turnscope_reader.exports.dialogue import Utterance
from turnscope_reader.exports.pydantic_ai.messages import MessageWriter
from turnscope_reader.exports.pydantic_ai.reported_history import is_pydantic_ai
from turnscope_reader.exports.repair import repaired
from turnscope_reader.transcript.values import structure
from turnscope_schemas.parts import Part


class AgentRunner:
    def __init__(self, agent: AbstractAgent[Any, Any], settings: Settings) -> None:
        self._agent = agent
        self._settings = settings
        processes_history = agent.root_capability._has_process_history or agent.root_capability._has_compact_history
        self.needs = Needs(settings.model == "recorded", processes_history)

    async def run(self, case: Case, run: Run, deps: Any, check_budget: Callable[[], None]) -> bool:
        settings, clean = self._settings, self._settings.without_ignored
        replies = RecordedReplies(case, clean) if settings.model == "recorded" else None
        trial = TrialState(case, settings, check_budget, RecordedTools(case.rows, case.opening, clean), replies)
        token = current_trial.set(trial)
        try:
            with INTERCEPTING:
                await self._run(trial, run, deps)
        except Exception as error:
            raise trial.stop or error from None
        finally:
            current_trial.reset(token)
            # A live tool's thread may go on, as after the time limit, and have a sub-agent in it.
            stop, trial.stop = trial.stop, DivergedError("the run that started this has ended")
        if stop:
            raise stop
        is_paused = isinstance(run.output, DeferredToolRequests)
        run.answer = None if is_paused else answer_of(run.output)
        before, now = (clean(canonical(answer)) for answer in (case.turn.assistant_text, run.answer))
        if replies:
            replies.check_all_were_used()
            if before != now and not is_paused:
                raise DivergedError(f"the answer differs\n{text_difference(before, now)}")
            return True
        are_calls_alike = _spelled(case.tool_requests, clean) == _spelled(run.tool_calls or (), clean)
        return are_calls_alike and (is_paused or before == now)

    async def _run(self, trial: TrialState, run: Run, deps: Any) -> None:
        agent, case = self._agent, trial.case
        prompt = user_content(case.opening.prompt)
        # An application may choose its model at each run. With recorded replies none is needed.
        model = TestModel() if trial.replies and not (agent.model or agent.root_capability.get_model()) else None
        system: Sequence[SystemPromptPart] = ()
        if any(utterance.role != "system" for utterance in case.opening.history):
            # An agent's system prompt is added only to an empty history, and the recorded one may be out of date.
            system = await agent.system_prompt_parts(deps=deps, model=model, prompt=prompt)
        with agent.override(name=agent.name or case.turn.agent_name or "agent"):
            result = await agent.run(
                prompt,
                message_history=_history(case, system),
                deferred_tool_results=resumed_with(trial.tools) if case.opening.results else None,
                conversation_id=run.conversation_id,
                deps=deps,
                model=model,
                infer_name=False,
            )
        run.output = result.output
        calls = [call for each in result.new_messages() if isinstance(each, ModelResponse) for call in each.tool_calls]
        run.tool_calls = [ToolRequest(call.tool_name, structure(call.args) or {}) for call in calls]


def _spelled(calls: Sequence[ToolRequest], clean: Callable[[str], str]) -> list[tuple[str, str]]:
    return sorted((call.name, clean(canonical(call.arguments or {}))) for call in calls)


def _history(case: Case, system: Sequence[SystemPromptPart]) -> list[ModelMessage]:
    """With today's system prompt in the place of the recorded one."""
    history = case.opening.history
    leading = list(takewhile(lambda utterance: utterance.role == "system", history))
    if not (dialogue := history[len(leading) :]):
        return []
    kept: list[Part] = []
    if is_pydantic_ai(case.turn):
        given = [part for utterance in leading for part in utterance.parts]
        original = [part for message in case.first_context if message.role == "system" for part in message.parts]
        is_whole = dialogue[0].turn is case.turns[0].turn
        # What is left was put there by the application, such as a summary or the heading of its examples.
        kept = given[len(original) :] if is_whole else [part for part in given if part not in original]
        if not system and any(message.role == "assistant" for message in case.first_context):
            kept = given
        elif original and kept == given:
            system = ()  # A history processor had dropped it.
    utterances = repaired([Utterance("system", kept), *dialogue], [])
    written = MessageWriter(case.attributes_of, case.turns, set(), []).messages(utterances)
    messages = ModelMessagesTypeAdapter.validate_json(to_json([each | {"instructions": None} for each in written]))
    if system:
        messages.insert(0, ModelRequest(list(system)))
    return _without_results(messages, {result.id for result in case.opening.results})


def _without_results(messages: list[ModelMessage], waiting: set[str | None]) -> list[ModelMessage]:
    """Repair gave the calls that are waiting a result, which the run itself must give them."""
    if not (waiting and isinstance(last := messages[-1], ModelRequest)):
        return messages
    parts = [part for part in last.parts if not (isinstance(part, ToolReturnPart) and part.tool_call_id in waiting)]
    return [*messages[:-1], replace(last, parts=parts)] if parts else messages[:-1]
