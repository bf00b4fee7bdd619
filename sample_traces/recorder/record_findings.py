"""Records the demo's wasteful conversations: real Pydantic AI runs, with a scripted model that keeps a prompt cache.

python record_findings.py
"""

import json
from datetime import UTC, datetime, timedelta
from os.path import commonprefix
from time import sleep, time_ns

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.usage import RequestUsage
from record import HERE
from record_evaluations import move

# Before the other samples, so that the demo's list opens on the stories.
START = datetime(2026, 12, 25, 15, 2, tzinfo=UTC)
GOODS = ("boots", "tents", "stoves", "ropes", "jackets", "lamps", "maps", "packs", "skis", "helmets", "gloves", "mats")
POLICY = "\n".join(
    f"In {land}, {goods} may be returned within {14 + 7 * (number % 4)} days, unused and with the receipt; "
    f"the postage is paid by {'the shop' if number % 3 else 'the customer'}."
    for land in ("Norway", "Sweden", "Finland", "Denmark", "Iceland", "Estonia", "Latvia", "Poland")
    for number, goods in enumerate(GOODS)
)

spans = InMemorySpanExporter()
provider = TracerProvider(resource=Resource({"service.name": "outfitter"}))
provider.add_span_processor(SimpleSpanProcessor(spans))
offsets = {}


def scripted(name, instructions, replies):
    """A token is four characters. Each prompt is cached whole, and is read as far as the next one begins alike."""
    remaining, cached = iter(replies), [""]

    def answer(messages, info):
        said = [getattr(part, "content", None) or part.args for message in messages for part in message.parts]
        prompt = f"{info.instructions}{json.dumps(said)[:-1]}"
        alike = len(commonprefix([cached[0], prompt]))  # noqa: RUF071
        read = (alike if alike == len(cached[0]) else len(info.instructions) * (alike >= len(info.instructions))) // 4
        given, cached[0] = len(prompt) // 4, prompt
        reply = next(remaining)
        is_cut = isinstance(reply, str) and not reply.endswith(".")
        usage = RequestUsage(input_tokens=given + 3, output_tokens=len(str(reply)) // 4)
        if given >= 1024:
            usage.cache_read_tokens, usage.cache_write_tokens = read, given - read
        sleep(0.6)
        part = TextPart(reply) if isinstance(reply, str) else reply
        reason = "length" if is_cut else "stop" if isinstance(reply, str) else "tool_call"
        return ModelResponse([part], usage=usage, finish_reason=reason)

    agent = Agent(FunctionModel(answer, model_name="claude-sonnet-4-5"), name=name, instructions=instructions)
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    return agent


def talk(agent, conversation_id, minute, prompts, history=None):
    """The turns are put a minute apart."""
    for number, prompt in enumerate(prompts):
        clock[0] = START + timedelta(minutes=minute + number)
        shift = int(clock[0].timestamp()) * 10**9 - time_ns()
        history = agent.run_sync(prompt, message_history=history, conversation_id=conversation_id).all_messages()
        offsets[spans.get_finished_spans()[-1].context.trace_id] = shift


clock = [START]
questions = {
    "Can I return boots that I bought in Norway?": "Yes, within 14 days, unused and with the receipt.",
    "Who pays the postage?": "For boots, you do.",
    "And for a tent?": "The shop pays, and you have 21 days.",
    "I have lost the receipt.": "Then I am afraid that the tent cannot be returned.",
    "Would a bank statement do?": "The policy asks for the receipt, but I can have a colleague look at it.",
    "Yes, please.": "I have passed it on.",
}
returns = scripted("returns", lambda: f"It is {clock[0]:%H:%M}. You handle returns.\n{POLICY}", questions.values())
talk(returns, "returns-sigrid", 0, questions)

look = [ToolCallPart("track_parcel", {"code": "NO-7741"}, f"call_{number}") for number in range(4)]
tracker = scripted("tracker", "You find parcels.", [*look, "The carrier has no parcel NO-7741. Please check the code."])
tracker.tool_plain(name="track_parcel")(lambda code: f"The carrier has no parcel with the code {code}.")
talk(tracker, "parcel-aino", 7, ["Where is parcel NO-7741?"])

replies = [
    ToolCallPart("list_orders", {"month": "November"}, "call_orders"),
    "There were 480 orders in November.",
    "Boots, tents and the others sold 40 each.",
    "Order 5479.",
    "November was an even month: each of the twelve kinds of goods sold forty, and compared with October the",
]
analyst = scripted("analyst", "You answer questions about sales.", replies)
orders = [{"order": 5000 + n, "goods": GOODS[n % 12], "status": "delivered", "kroner": 199 + n * 7} for n in range(480)]
analyst.tool_plain(name="list_orders")(lambda month: orders)
talk(analyst, "sales-november", 9, ["How many orders had we in November?", "What sold best?", "Which was the largest?"])
summary = [ModelRequest([UserPromptPart("So far: 480 orders, 40 of each kind.")]), ModelResponse([TextPart("Noted.")])]
talk(analyst, "sales-november", 12, ["Write it up for the board."], summary)

request = encode_spans(spans.get_finished_spans())
for span in request.resource_spans[0].scope_spans[0].spans:
    move(span, offsets[int.from_bytes(span.trace_id)])
(folder := HERE.parent / "findings").mkdir(exist_ok=True)
(folder / "001.traces.pb").write_bytes(request.SerializeToString())
