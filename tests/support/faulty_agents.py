"""Real Pydantic AI runs that go wrong in each way that a rule finds, and others that only look as if they did.

Each story is one conversation, named after its function, and says which findings it must have.
"""

from datetime import timedelta
from typing import NamedTuple

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.usage import RequestUsage

RULES = " Refunds take five days." * 40
ROWS = "order 1042, delivered; " * 2500
STORIES = {}


class Reply(NamedTuple):
    part: object = "Done."
    given: int = 100
    read: int = 0
    written: int = 0
    finish: str = "stop"


class Stage:
    def __init__(self):
        self._spans = InMemorySpanExporter()
        self._provider = TracerProvider(shutdown_on_exit=False)
        self._provider.add_span_processor(SimpleSpanProcessor(self._spans))
        self._delays = {}
        self.begin("")

    def begin(self, name):
        self._name, self.history, self._delay = name, [], timedelta()

    async def turn(self, *replies, instructions=RULES, tools=(), model="claude-sonnet-4-5", pause=0, content=True):
        """A reply is a `Reply`, or just its part. `pause` is in minutes."""
        remaining = iter([each if isinstance(each, Reply) else Reply(each) for each in replies or ["Done."]])

        async def answer(messages, info):
            part, given, read, written, finish = next(remaining)
            usage = RequestUsage(
                input_tokens=given, output_tokens=3, cache_read_tokens=read, cache_write_tokens=written
            )
            parts = [TextPart(part)] if isinstance(part, str) else part if isinstance(part, list) else [part]
            return ModelResponse(parts, usage=usage, finish_reason=finish)

        scripted = FunctionModel(answer, model_name=model)
        agent = Agent(scripted, name="support", instructions=instructions, tools=tools, retries=5)
        agent.instrument = InstrumentationSettings(tracer_provider=self._provider, include_content=content)
        prompt = f"Question {len(self._delays)}."
        self.history = (
            await agent.run(prompt, message_history=self.history, conversation_id=self._name)
        ).all_messages()
        self._delay += timedelta(minutes=pause)
        self._delays[self._spans.get_finished_spans()[-1].context.trace_id] = int(self._delay.total_seconds()) * 10**9

    def request(self):
        request = encode_spans(self._spans.get_finished_spans())
        for span in request.resource_spans[0].scope_spans[0].spans:
            span.start_time_unix_nano += self._delays[int.from_bytes(span.trace_id)]
            span.end_time_unix_nano += self._delays[int.from_bytes(span.trace_id)]
        return request


def finds(*findings):
    """Each is a turn's number, a kind, a cause, and words of the message."""

    def note(story):
        STORIES[story.__name__] = story, list(findings)

    return note


async def look_up(order: str) -> str:
    return f"There is no order {order} in the archive."


async def refund(order: str) -> str:
    raise ModelRetry(f"The bank refused {order}.")


async def export() -> str:
    return ROWS


def call(tool, order=None):
    return ToolCallPart(tool.__name__, {"order": order} if order else {})


WRITTEN, HIT, MISSED = (
    Reply(given=6000, written=6000),
    Reply(given=6100, read=6000, written=100),
    Reply(given=6100, written=6100),
)


@finds((2, "cache_miss", "instructions", "The time in support's instructions lost 6,000 cached tokens: “It is 09:00."))
async def clock(stage):
    await stage.turn(WRITTEN, instructions=f"It is 09:00.{RULES}")
    await stage.turn(MISSED, instructions=f"It is 09:01.{RULES}")


@finds((2, "cache_miss", "instructions", "five days. Serve Bob.” at character 967"))
async def late_change(stage):
    await stage.turn(WRITTEN, instructions=f"{RULES} Serve Ann.")
    await stage.turn(MISSED, instructions=f"{RULES} Serve Bob.")


@finds((2, "cache_miss", "tools", "refund was added"), (3, "cache_miss", "tools", "refund moved ahead of look_up"))
async def changed_tools(stage):
    await stage.turn(WRITTEN, tools=[look_up])
    await stage.turn(MISSED, tools=[look_up, refund])
    await stage.turn(MISSED, tools=[refund, look_up])


@finds((3, "cache_miss", "history", "message 1 (user), “Question"))
async def trimmed_history(stage):
    await stage.turn(WRITTEN)
    await stage.turn(HIT._replace(part="Again."))
    stage.history = stage.history[2:]
    await stage.turn(Reply(given=6100, read=2000, written=4100))


@finds()
async def other_model(stage):
    await stage.turn(WRITTEN)
    await stage.turn(MISSED, model="claude-haiku-4-5")
    await stage.turn(Reply(given=6200, read=6000, written=200))


@finds((2, "cache_miss", "expired", "7 minutes earlier"), (3, "cache_miss", "unknown", "are unchanged"))
async def expiry(stage):
    await stage.turn(WRITTEN)
    await stage.turn(MISSED, pause=7)
    await stage.turn(MISSED, pause=4)


@finds((2, "cache_miss", "unknown", "was not recorded"))
async def miss_without_content(stage):
    await stage.turn(WRITTEN, content=False)
    await stage.turn(MISSED, content=False)


@finds((2, "cache_miss", "instructions", "lost 5,888 cached tokens"))
async def zero_left_out(stage):
    await stage.turn(Reply(given=6000, read=5888), instructions=f"It is 09:00.{RULES}", model="gpt-5")
    await stage.turn(Reply(given=6100), instructions=f"It is 09:01.{RULES}", model="gpt-5")


@finds()
async def hits_and_a_small_shortfall(stage):
    await stage.turn(WRITTEN)
    await stage.turn(HIT)
    await stage.turn(Reply(given=6200, read=5900, written=300), instructions=f"{RULES} Be brief.")


@finds()
async def counts_unreported(stage):
    await stage.turn(Reply(given=6000, read=5888), model="gpt-5")
    for _ in range(3):
        await stage.turn(Reply(given=6100), model="gpt-5")


@finds()
async def another_job(stage):
    await stage.turn(WRITTEN)
    stage.history = []
    await stage.turn(MISSED, instructions="Give this chat a title.")


@finds((1, "loop", "same_result", 'look_up was called 3 times with “{"order":"A"}”, and returned “There is no order A'))
async def loop(stage):
    await stage.turn(*[call(look_up, order) for order in "ABAA"], "Sorry.", tools=[look_up])


@finds()
async def polling(stage):
    states = iter(["The job is still pending.", "The job is still pending.", "The job is still pending.", "done"])

    async def status() -> str:
        return next(states)

    async def wait() -> str:
        return "Waited for five seconds."

    await stage.turn(*[call(tool) for _ in range(4) for tool in (wait, status)], "Done.", tools=[wait, status])


@finds()
async def no_loop(stage):
    await stage.turn(*[call(look_up, order) for order in "ABCA"], "Sorry.", tools=[look_up])
    await stage.turn(call(look_up, "A"), "Sorry.", tools=[look_up])
    await stage.turn([call(look_up, "A") for _ in range(3)], "Sorry.", tools=[look_up])
    await stage.turn(*[call(look_up, "[REDACTED]") for _ in range(3)], "Sorry.", tools=[look_up])
    await stage.turn(*[call(look_up, order) for order in "ABC"], "Sorry.", tools=[look_up], content=False)


@finds((1, "loop", "same_error", "refund was called 3 times with"))
async def same_failure(stage):
    await stage.turn(*[call(refund, "A") for _ in range(3)], "Sorry.", tools=[refund])
    await stage.turn(*[call(refund, order) for order in "ABC"], "Sorry.", tools=[refund])


@finds((1, "large_result", None, "export returned 57,500 characters"))
async def large_result(stage):
    await stage.turn(call(export), Reply(given=15_000), tools=[export])
    await stage.turn(Reply(given=15_100), tools=[export])


@finds()
async def result_in_a_longer_prompt(stage):
    await stage.turn(call(export), Reply(given=40_000), tools=[export], instructions=RULES * 110)


@finds()
async def picture_as_result(stage):
    async def snapshot() -> BinaryContent:
        return BinaryContent(bytes(range(256)) * 400, media_type="image/png")

    await stage.turn(call(snapshot), Reply(given=9_000), tools=[snapshot])


@finds((2, "broken_history", "missing_instructions", "though the one before had “Refunds take"))
async def missing_instructions(stage):
    await stage.turn()
    await stage.turn(instructions=None)
    await stage.turn(instructions=None)


@finds(
    (1, "truncated", "token_limit", "after 3 tokens, at “It is becau”"), (2, "truncated", "content_filter", "filter")
)
async def cut_answers(stage):
    await stage.turn(Reply("It is becau", finish="length"))
    await stage.turn(Reply("First, take", finish="content_filter"))


@finds((1, "empty_answer", None, "no text and no tool call"))
async def empty_answer(stage):
    await stage.turn([], "Sorry.")
    await stage.turn(content=False)


@finds((1, "unknown_tool", None, "called refund, which was not among its tools: look_up."))
async def unknown_tool(stage):
    await stage.turn(call(refund, "A"), call(look_up, "A"), "Sorry.", tools=[look_up])
