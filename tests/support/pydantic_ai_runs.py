"""Real Pydantic AI runs, with a scripted model, recorded straight into a database."""

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, DeferredToolResults, ImageUrl, ModelRetry
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import (
    DocumentUrl,
    FilePart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from turnscope_collector.decode.protobuf import decode_protobuf

PICTURE = BinaryContent(b"\x89PNG\xff\xfe\xfb\xef", media_type="image/png")

# docs/resuming.md lists these.
NEVER_SENT = {"timestamp", "request_timestamp", "duration", "model_id", "provider_name", "history_digest", "metadata"}


def comparable(messages):
    """Every other field of every message and part."""
    dumped = ModelMessagesTypeAdapter.dump_python(messages, mode="json")
    for message in dumped:
        for part in message["parts"]:
            if part.get("retry") and part.get("tool_name") != "weather":
                part["retry"].update(attempt=None, max_retries=None)
        for fields in (message, *message["parts"]):
            for name in NEVER_SENT:
                fields.pop(name, None)
    return dumped


class Studio:
    """Makes agents, runs them turn by turn, and keeps each run's result."""

    def __init__(self, **settings):
        self.results = []
        self._spans = InMemorySpanExporter()
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self._spans))
        self._settings = InstrumentationSettings(tracer_provider=provider, **settings)

    def agent(self, *replies, **options):
        """A reply is a text, a part, a list of parts, or an exception for the model to raise."""
        remaining = iter(replies)

        async def answer(messages, info):
            if isinstance(reply := next(remaining), Exception):
                raise reply
            parts = [TextPart(reply)] if isinstance(reply, str) else reply if isinstance(reply, list) else [reply]
            return ModelResponse(parts, finish_reason="stop", provider_response_id=f"response-{len(messages)}")

        agent = Agent(FunctionModel(answer, model_name="scripted"), name="helper", retries=3, **options)
        agent.instrument = self._settings

        @agent.tool_plain
        async def weather(city: str) -> dict:
            if city == "Atlantis":
                raise ModelRetry("There is no such city.")
            if city == "Pompeii":
                raise RuntimeError("the station is down")
            return {"city": city, "degrees": 21.5}

        return agent

    async def talk(self, agent, *prompts, history=None, **options):
        for prompt in prompts:
            earlier = self.results[-1].all_messages() if self.results and history is None else history
            self.results.append(await agent.run(prompt, message_history=earlier, **options))
            history = None
        return self.results[-1]

    def send(self, store):
        store.add(decode_protobuf(encode_spans(self._spans.get_finished_spans()).SerializeToString(), "traces"))
        self._spans.clear()


class Forecast(BaseModel):
    degrees: int


def weather_in(city):
    return ToolCallPart("weather", {"city": city})


async def tools(studio):
    thinking = [
        ThinkingPart("Both, then."),
        TextPart("One moment."),
        weather_in("Oslo"),
        ToolCallPart("weather", '{"city": "Åre"}'),
    ]
    agent = studio.agent("Hello.", thinking, "Mild.", "Hello.", system_prompt=["Be brief.", "Be kind."])
    await studio.talk(agent, "Hi", "Oslo and Åre?", "Hi")


async def retries(studio):
    calls = [weather_in("Atlantis"), weather_in(7), ToolCallPart("no_such_tool", {}), weather_in("Oslo")]
    agent = studio.agent(*calls, "rude", [], "Mild.", "Bye.", instructions="Be brief.")

    @agent.output_validator
    async def polite(text):
        if text == "rude":
            raise ModelRetry("Be <polite>, please.")
        return text

    await studio.talk(agent, "Weather?", "Thanks")


async def structured_output(studio):
    forecasts = [ToolCallPart("final_result", {"degrees": degrees}) for degrees in ("warm", 21, 22, 23, 24)]
    await studio.talk(studio.agent(*forecasts, output_type=Forecast), "Monday?", "Tuesday?", "Wednesday?", "Thursday?")


async def few_shot(studio):
    examples = [
        ModelRequest([SystemPromptPart("Translate."), UserPromptPart("cat")]),
        ModelResponse([TextPart("chat")]),
    ]
    await studio.talk(studio.agent("chien", "chat"), "dog", "cat", history=examples)


async def keep_last(studio):
    async def last_three(messages):
        return messages[-3:]

    agent = studio.agent("One.", "Two.", weather_in("Oslo"), "Three.", capabilities=[ProcessHistory(last_three)])
    await studio.talk(agent, "1", "2", "3")


async def summary(studio):
    async def summarised(messages):
        return [ModelRequest([UserPromptPart("So far: counting.")]), messages[-1]] if len(messages) > 4 else messages

    agent = studio.agent("One.", "Two.", "Three.", "Four.", capabilities=[ProcessHistory(summarised)])
    await studio.talk(agent, "1", "2", "3", "4")


async def media(studio):
    attached = [PICTURE, ImageUrl("https://example.com/a.jpg"), DocumentUrl("https://example.com/b.pdf")]
    search = [
        NativeToolCallPart("web_search", {"query": "cats"}, "search-1"),
        NativeToolReturnPart("web_search", ["cats.example"], "search-1"),
    ]
    agent = studio.agent([*search, TextPart("Cats."), FilePart(PICTURE)], ToolCallPart("snapshot", {}), "A cat.")

    @agent.tool_plain
    async def snapshot() -> list:
        return ["taken", PICTURE]

    await studio.talk(agent, ["What are these?", *attached], "Look again")


async def approval(studio):
    refunds = [ToolCallPart("refund", {"order": order}, order) for order in "ab"]
    agent = studio.agent(refunds, "One refunded.", "Bye.", output_type=[str, DeferredToolRequests])

    @agent.tool_plain(requires_approval=True)
    async def refund(order: str) -> str:
        return "done"

    await studio.talk(agent, "Refund both")
    await studio.talk(agent, None, deferred_tool_results=DeferredToolResults(approvals={"a": True, "b": False}))
    await studio.talk(agent, "Thanks")


async def sub_agent(studio):
    agent, expert = studio.agent(ToolCallPart("consult", {}), "Rain."), studio.agent("It will rain.")

    @agent.tool_plain
    async def consult() -> str:
        return (await expert.run("Tomorrow?")).output

    await studio.talk(agent, "Tomorrow?")


STORIES = [tools, retries, structured_output, few_shot, keep_last, summary, media, approval, sub_agent]
