"""The help desk's tools and visitors, for every Python framework."""

import asyncio
import json
import os

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = "gpt-4o-mini"
BASE_URL = os.environ["OPENAI_BASE_URL"]
VISITS = json.loads(os.environ["PROMPTS"])
LIBRARIAN, FINES = "You staff a library's help desk.", "You answer questions about fines."


def find_book(title: str) -> str:
    """Say where a book is."""
    return f"{title} is on shelf {len(title)}"


def renew_loan(loan: str, weeks: int) -> str:
    """Extend a loan."""
    if loan == "L-9":
        raise ValueError("another reader has reserved it")
    return f"{loan} renewed"


def look_up_fine(card: str) -> str:
    """Say what a card owes."""
    return "2.50 EUR"


def tracer_provider():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def serve(ask):
    """Awaits `ask(conversation, prompt)` for each turn of the script, one of which fails."""

    async def visits():
        for conversation, prompts in VISITS.items():
            for prompt in prompts:
                try:
                    await ask(conversation, prompt)
                except Exception as error:
                    if "out to lunch" not in str(error):
                        raise

    asyncio.run(visits())


def tool_loop(complete, tools, messages):
    """An agent with no framework. `complete(messages)` gives the model's reply, as a dict in OpenAI's shape."""
    while True:
        messages.append(reply := complete(messages))
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            try:
                result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            except ValueError as error:
                result = str(error)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def streamed_by(create):
    """A `complete` for `tool_loop`, from OpenAI's `chat.completions.create` or a function like it."""

    def complete(messages):
        reply = {"role": "assistant", "content": ""}
        options = {"tools": SCHEMAS, "stream": True, "stream_options": {"include_usage": True}}
        for chunk in create(model=MODEL, messages=list(messages), **options):
            for choice in chunk.choices:
                reply["content"] += choice.delta.content or ""
                for call in choice.delta.tool_calls or ():
                    function = {"name": call.function.name, "arguments": call.function.arguments}
                    reply.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
        return reply

    return complete


TOOLS = (find_book, renew_loan)
SCHEMAS = [
    {"type": "function", "function": {"name": tool.__name__, "parameters": {"type": "object"}}} for tool in TOOLS
]
