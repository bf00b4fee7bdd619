"""A Pydantic AI agent that reports to turnscope. Its model is a script, so it needs no API key.

Start `turnscope`, then run this. It uses OTLP over HTTP, or gRPC if you pass --grpc.
"""

import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
exporter = GrpcExporter() if "--grpc" in sys.argv else HttpExporter()
provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=200))
trace.set_tracer_provider(provider)
Agent.instrument_all()

replies = iter(
    [
        [TextPart("Sorry about the wait. What is the order number?")],
        [ThinkingPart("The order's record will say."), ToolCallPart("lookup_order", {"order_id": "1182"})],
        [ToolCallPart("lookup_order", {"order_id": "A-1182"})],
        [TextPart("Your refund of **$42.00** went out on Monday. Banks take 3 to 5 days to show it.")],
    ]
)
model = FunctionModel(lambda messages, info: ModelResponse(next(replies)), model_name="scripted")
agent = Agent(model, name="support", instructions="You answer questions about orders. Be brief.")


@agent.tool_plain
def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order and the state of its refund."""
    if not order_id.startswith("A-"):
        raise ModelRetry("Order ids look like A-1234.")
    return {"refund": "sent", "amount": "$42.00", "on": "Monday"}


history = []
for prompt in ("Where is my refund?", "It was order 1182."):
    result = agent.run_sync(prompt, message_history=history)
    history = result.all_messages()
    print(f"> {prompt}\n{result.output}")
provider.shutdown()
