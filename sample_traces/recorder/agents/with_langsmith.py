import os

os.environ |= {"LANGSMITH_TRACING": "true", "LANGSMITH_OTEL_ENABLED": "true", "LANGSMITH_OTEL_ONLY": "true"}
os.environ["LANGSMITH_ENDPOINT"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]

import desk
from langsmith import traceable
from langsmith.run_trees import get_cached_client
from langsmith.wrappers import wrap_openai
from openai import OpenAI
from opentelemetry import trace

trace.set_tracer_provider(desk.tracer_provider())
complete = desk.streamed_by(wrap_openai(OpenAI()).chat.completions.create)
tools = {tool.__name__: traceable(run_type="tool")(tool) for tool in desk.TOOLS}
messages = [{"role": "system", "content": desk.LIBRARIAN}]


@traceable
def librarian(prompt):
    messages.append({"role": "user", "content": prompt})
    return desk.tool_loop(complete, tools, messages)


async def ask(conversation, prompt):
    librarian(prompt, langsmith_extra={"metadata": {"thread_id": conversation}})


desk.serve(ask)
get_cached_client().flush()
