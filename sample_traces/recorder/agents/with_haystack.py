import os

os.environ |= {"HAYSTACK_TELEMETRY_ENABLED": "False", "HAYSTACK_CONTENT_TRACING_ENABLED": "true"}

import desk
from haystack import tracing
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import create_tool_from_function

if "OPENINFERENCE" in os.environ:
    from openinference.instrumentation.haystack import HaystackInstrumentor

    HaystackInstrumentor().instrument(tracer_provider=desk.tracer_provider())
else:
    from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer

    tracing.enable_tracing(OpenTelemetryTracer(desk.tracer_provider().get_tracer("help-desk")))

librarian = Agent(
    chat_generator=OpenAIChatGenerator(model=desk.MODEL, generation_kwargs={"stream_options": {"include_usage": True}}),
    tools=[create_tool_from_function(tool) for tool in desk.TOOLS],
    streaming_callback=lambda chunk: None,
)
messages = [ChatMessage.from_system(desk.LIBRARIAN)]


async def ask(conversation, prompt):
    messages[:] = librarian.run(messages=[*messages, ChatMessage.from_user(prompt)])["messages"]


desk.serve(ask)
