"""What turnscope's exporter costs an application in CPU time, against the bare SDK making the same spans.

`python -m benchmarks.exporter` also prints the ratio with nothing exported, where the API's own share shows most.
"""

import json
import os
import statistics
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import turnscope
from turnscope.conversation import Conversation, Message, ToolCallPart, Usage

TURNS = 5
CONVERSATIONS = 25
RUNS = 31

INSTRUCTIONS = "You answer questions about orders. Be brief. " * 5
PROMPT = "Where is the refund for the order that I sent back last week? " * 2
ANSWER = "Your refund went out on Monday. Banks take three to five days to show it. " * 4
ARGUMENTS = {"order_id": "A-1182"}
RESULT = {"refund": "sent", "amount": "$42.00", "on": "Monday"}


def with_turnscope() -> None:
    """Each turn is a model call, a tool call and another model call."""
    history: list[Message] = []
    with Conversation(conversation_id="c", agent_name="support", model="m") as conversation:

        def ask(reply: Message) -> None:
            with turn.start_llm(provider_name="p", system_instructions=[INSTRUCTIONS]) as llm:
                llm.record(
                    input_messages=history, output_messages=[reply], usage=Usage(input_tokens=9, output_tokens=5)
                )
            history.append(reply)

        for _ in range(TURNS):
            with conversation.start_turn(user_message=PROMPT) as turn:
                history.append(Message.user(PROMPT))
                ask(Message.assistant(tool_calls=[ToolCallPart(id="1", name="lookup", arguments=ARGUMENTS)]))
                with turn.start_tool(name="lookup", arguments=ARGUMENTS, tool_call_id="1") as tool:
                    tool.result = RESULT
                history.append(Message.tool_result("1", tool.result))
                ask(Message.assistant(ANSWER))


def with_bare_sdk(tracer: trace.Tracer) -> None:
    history: list[dict[str, object]] = []

    def start(operation: str, subject: str, **options):
        attributes = {"gen_ai.operation.name": operation, **ids}
        return tracer.start_as_current_span(f"{operation} {subject}", attributes=attributes, **options)

    def ask(part: dict[str, str]) -> None:
        reply = {"role": "assistant", "parts": [part]}
        with start("chat", "m", kind=trace.SpanKind.CLIENT) as span:
            span.set_attributes(
                {
                    "gen_ai.request.model": "m",
                    "gen_ai.provider.name": "p",
                    "gen_ai.system_instructions": json.dumps([{"type": "text", "content": INSTRUCTIONS}]),
                    "gen_ai.input.messages": json.dumps(history),
                    "gen_ai.output.messages": json.dumps([reply]),
                    "gen_ai.usage.input_tokens": 9,
                    "gen_ai.usage.output_tokens": 5,
                }
            )
        history.append(reply)

    for _ in range(TURNS):
        ids = {
            "gen_ai.conversation.id": "c",
            "gen_ai.agent.name": "support",
            "gen_ai.agent.call.id": os.urandom(16).hex(),
        }
        with start("invoke_agent", "support", context=Context()) as turn:
            history.append({"role": "user", "parts": [{"type": "text", "content": PROMPT}]})
            turn.set_attributes({"gen_ai.request.model": "m", "gen_ai.input.messages": json.dumps(history[-1:])})
            arguments, result = json.dumps(ARGUMENTS), json.dumps(RESULT)
            ask({"type": "tool_call", "id": "1", "name": "lookup", "arguments": arguments})
            with start("execute_tool", "lookup") as tool:
                tool.set_attributes(
                    {
                        "gen_ai.tool.name": "lookup",
                        "gen_ai.tool.call.id": "1",
                        "gen_ai.tool.call.arguments": arguments,
                        "gen_ai.tool.call.result": result,
                    }
                )
            history.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": result}]})
            ask({"type": "text", "content": ANSWER})


def cost_ratio() -> float:
    """From the first call until a receiver has the spans. Sets the process's tracer provider."""
    with HTTPServer(("127.0.0.1", 0), _Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{sink.server_port}"
        turnscope.configure(endpoint=url)
        bare = TracerProvider()
        bare.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
        ratio = _ratio(bare)
        bare.shutdown()
        sink.shutdown()
    return ratio


class _Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


def _ratio(bare: TracerProvider) -> float:
    """The median of runs that take turns."""
    tracer = bare.get_tracer("bare")
    return statistics.median(
        _seconds(with_turnscope, turnscope.flush) / _seconds(lambda: with_bare_sdk(tracer), bare.force_flush)
        for _ in range(RUNS)
    )


def _seconds(converse: Callable[[], None], flush: Callable[[], bool]) -> float:
    started = time.process_time()
    for _ in range(CONVERSATIONS):
        converse()
    if not flush():
        raise RuntimeError("the spans were not all sent")
    return time.process_time() - started


if __name__ == "__main__":
    trace.set_tracer_provider(TracerProvider())
    print(f"Making spans: {_ratio(TracerProvider()):.2f} ×")
    print(f"Making and sending them: {cost_ratio():.2f} ×")
