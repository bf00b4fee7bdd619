"""Comes between every agent that runs during a case and its tools and model.

Pydantic AI has no way to give a capability to all agents, and a sub-agent is out of reach of the run that starts it.
So `Agent.iter` is patched while a replay lasts, and adds one to the runs that start in a case's context.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from unittest.mock import patch

from pydantic_ai import Agent, RunContext, models
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, Instrumentation
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from turnscope.recording.capture import SharedPatches
from turnscope.replaying.cases import Case
from turnscope.replaying.outcomes import DivergedError, OverBudgetError
from turnscope.replaying.pydantic_ai.recorded_replies import RecordedReplies, instrumentation
from turnscope.replaying.pydantic_ai.tool_results import play
from turnscope.replaying.recorded_tools import RecordedTools
from turnscope.replaying.settings import Settings
from turnscope.replaying.threads import carried_into_threads
from turnscope_reader.transcript.values import structure

# Pydantic AI's own tools, which only change what the model is offered.
_HARMLESS_KINDS = ("tool-search", "capability-load", "tool_search")


@dataclass
class TrialState:
    """What the agents of one run of a case share."""

    case: Case
    settings: Settings
    check_budget: Callable[[], None]
    tools: RecordedTools
    replies: RecordedReplies | None
    has_started: bool = False
    stop: Exception | None = None

    @contextmanager
    def guard(self) -> Iterator[None]:
        """The agent's code may catch the exception that ends a case, so it is raised again at every later step."""
        if self.stop:
            raise self.stop
        try:
            yield
        except (DivergedError, OverBudgetError) as error:
            self.stop = error
            raise


current_trial: ContextVar[TrialState | None] = ContextVar("turnscope.trial", default=None)


@dataclass
class _Interceptor(AbstractCapability[Any]):
    trial: TrialState
    sub_agent: str | None
    _calls: dict[str | None, ToolCallPart] = field(default_factory=dict)
    _served: dict[str | None, Any] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        """Outside all others, since a wrapper of theirs may run tools or send requests by itself."""
        return CapabilityOrdering(position="outermost", wraps=[AbstractCapability])

    def get_wrapper_model(self, model: Model) -> Model:
        return _InterceptedModel(model, self)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _InterceptedToolset(toolset, self)

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, **given: Any) -> Any:
        self._calls[call.tool_call_id] = call
        result = await given["handler"](given["args"])
        # The recorded result has been through the agent's hooks already.
        return self._served.pop(call.tool_call_id, result)

    async def wrap_output_process(self, ctx: RunContext[Any], *, output: Any, **given: Any) -> Any:
        """An output function can do anything that a tool can."""
        about, handler = given["output_context"], given["handler"]
        name = about.tool_call.tool_name if about.tool_call else about.function_name or "output_function"
        if not about.has_function or any(map(self.trial.settings.is_live, {name, about.function_name or name})):
            return await handler(output)
        arguments = _arguments(about.tool_call) if about.tool_call else to_jsonable_python(output, fallback=str)
        with self.trial.guard():
            recorded = self.trial.tools.find(name, arguments, None)
            # The model is told only that its output was taken. The span has what the function returned.
            recorded.result = None
            if not recorded.step:
                raise DivergedError(f"the recording has no result for the output function {name}")
            return play(recorded, self.trial.case)

    def recorded_result(self, name: str, call_id: str | None, validated: dict[str, Any]) -> Any:
        call = self._calls.get(call_id)
        arguments = _arguments(call) if call else to_jsonable_python(validated, fallback=str)
        with self.trial.guard():
            self._served[call_id] = result = play(self.trial.tools.find(name, arguments, call_id), self.trial.case)
        return result


def _arguments(call: ToolCallPart) -> Any:
    return structure(call.args) or call.args


@dataclass
class _InterceptedToolset(WrapperToolset[Any]):
    interceptor: _Interceptor

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        trial = self.interceptor.trial
        if not (trial.settings.is_live(name) or tool.tool_def.tool_kind in _HARMLESS_KINDS):
            return self.interceptor.recorded_result(name, ctx.tool_call_id, tool_args)
        if trial.settings.is_live(name):
            _keep_intercepting()
        with trial.guard():
            return await super().call_tool(name, tool_args, ctx, tool)


class _InterceptedModel(WrapperModel):
    def __init__(self, wrapped: Model, interceptor: _Interceptor) -> None:
        super().__init__(wrapped)
        self._interceptor = interceptor

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = messages, model_settings, model_request_parameters
        return self._recorded(*request) or await super().request(*request)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        request = messages, model_settings, model_request_parameters
        if reply := self._recorded(*request):
            yield CompletedStreamedResponse(reply, model_request_parameters=request[-1], replay_events=True)
        else:
            async with super().request_stream(*request, run_context) as stream:
                yield stream

    def _recorded(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> ModelResponse | None:
        """None if the request may go to the real model."""
        trial = self._interceptor.trial
        with trial.guard():
            if trial.replies:
                return trial.replies.reply(self._interceptor.sub_agent, self.wrapped, messages, settings, parameters)
            trial.check_budget()
            for kind in (tool.kind for tool in parameters.native_tools if tool.kind not in _HARMLESS_KINDS):
                if not trial.settings.is_live(kind):
                    raise DivergedError(f"the provider would run {kind} for real; name it as a live tool to allow that")
        return None


class _UnlessRecorded:
    """Keeps a request that no agent makes, such as one by `pydantic_ai.direct`, from a provider."""

    def __init__(self, is_allowed: object) -> None:
        self._is_allowed = is_allowed

    def __bool__(self) -> bool:
        return bool(self._is_allowed) and not ((trial := current_trial.get()) and trial.replies)


def _patches() -> Iterator[AbstractContextManager[Any]]:
    start, download = Agent.iter, models.safe_download

    def start_intercepted(agent: Agent[Any, Any], *arguments: Any, **options: Any) -> Any:
        if trial := current_trial.get():
            interceptor = _Interceptor(trial, (agent.name or "agent") if trial.has_started else None)
            added = [Instrumentation(instrumentation()), interceptor]
            options["capabilities"], trial.has_started = [*(options.get("capabilities") or ()), *added], True
        return start(agent, *arguments, **options)

    async def download_unless_recorded(url: str, **options: Any) -> Any:
        if (trial := current_trial.get()) and trial.case.mentions(url):
            with trial.guard():
                raise DivergedError(f"this model needs {url} downloaded, and a replay calls no recorded address")
        return await download(url, **options)

    yield patch.object(Agent, "iter", start_intercepted)
    yield patch.object(models, "safe_download", download_unless_recorded)
    yield from carried_into_threads(current_trial)


def _model_patches() -> Iterator[AbstractContextManager[Any]]:
    yield _AGENTS
    yield patch.object(models, "ALLOW_MODEL_REQUESTS", _UnlessRecorded(models.ALLOW_MODEL_REQUESTS))


@cache
def _keep_intercepting() -> None:
    """A live tool can leave a thread behind, which may start a sub-agent at any time. Other code is not affected."""
    _AGENTS.__enter__()


_AGENTS = SharedPatches(_patches)
INTERCEPTING = SharedPatches(_model_patches)
