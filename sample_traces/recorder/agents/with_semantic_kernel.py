import os

os.environ["SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE"] = "true"

import logging

import desk
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.instrumentation.logging.handler import LoggingHandler
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelPlugin, kernel_function

trace.set_tracer_provider(desk.tracer_provider())
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
logger = logging.getLogger("semantic_kernel.utils.telemetry")
logger.addHandler(LoggingHandler(logger_provider=logs))
logger.setLevel(logging.INFO)

plugin = KernelPlugin(name="desk", functions=[kernel_function(tool) for tool in desk.TOOLS])
service = OpenAIChatCompletion(desk.MODEL)
librarian = ChatCompletionAgent(service=service, name="librarian", instructions=desk.LIBRARIAN, plugins=[plugin])
thread = ChatHistoryAgentThread()


async def ask(conversation, prompt):
    async for _ in librarian.invoke_stream(prompt, thread=thread):
        pass


desk.serve(ask)
