"""Runs a plain function on a case, and records that as a turn."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from turnscope.recording.capture import own_tracer
from turnscope.replaying.cases import Case, Needs
from turnscope.replaying.differences import canonical
from turnscope.replaying.outcomes import Run, answer_of
from turnscope.replaying.settings import Settings
from turnscope.replaying.user_code import called, takes
from turnscope_reader.exports.dialogue import Utterance
from turnscope_reader.exports.openai import chat_messages
from turnscope_reader.exports.repair import repaired
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.parts import TextPart


class FunctionRunner:
    needs = Needs(every_request=False, untrimmed_history=False)

    def __init__(self, function: Callable[..., Any], settings: Settings) -> None:
        self._function = function
        self._settings = settings
        self._name = getattr(function, "__name__", type(function).__name__)
        parameters = ("prompt", "history", "deps") if settings.deps else ("prompt", "history")
        if not takes(function, len(parameters)):
            raise InvalidInputError(f"{self._name} is no agent: a function must take ({', '.join(parameters)})")
        if settings.model == "recorded":
            raise InvalidInputError(f"{self._name} is a plain function, whose model cannot be given recorded replies")
        if settings.tools != "live":
            raise InvalidInputError(
                f"{self._name} is a plain function, whose tools cannot be intercepted; "
                "to let them run for real, say --tools live"
            )

    async def run(self, case: Case, run: Run, deps: Any, check_budget: Callable[[], None]) -> bool:
        history = repaired([each for each in case.opening.history if each.role != "system"], [])
        asking = Utterance("user", case.opening.prompt)
        if not (asked := chat_messages([asking] if asking.parts else [], [])):
            raise InvalidInputError("this turn has no prompt to give to a function")
        arguments = [asked[0]["content"], chat_messages(history, []), *([deps] if self._settings.deps else [])]
        attributes = {
            names.OPERATION: "invoke_agent",
            names.AGENT_NAME: self._name,
            names.INPUT_MESSAGES: _as_attribute([*history, asking]),
        }
        with own_tracer().start_as_current_span(f"invoke_agent {self._name}", attributes=attributes) as span:
            run.output = await called(self._function, *arguments)
            run.answer = answer_of(run.output)
            answer = Utterance("assistant", [TextPart(content=run.answer or "")])
            span.set_attribute(names.OUTPUT_MESSAGES, _as_attribute([answer]))
        clean = self._settings.without_ignored
        return clean(canonical(run.answer)) == clean(canonical(case.turn.assistant_text))


def _as_attribute(utterances: list[Utterance]) -> str:
    messages = [{"role": each.role, "parts": each.parts} for each in utterances]
    return to_json(messages, exclude_none=True).decode()
