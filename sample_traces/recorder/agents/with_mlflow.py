import os

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = os.environ.pop("OTEL_EXPORTER_OTLP_ENDPOINT") + "/v1/traces"

import desk
import mlflow
from openai import OpenAI

mlflow.openai.autolog()
complete = desk.streamed_by(OpenAI().chat.completions.create)
tools = {tool.__name__: mlflow.trace(tool, span_type="TOOL") for tool in desk.TOOLS}
messages = [{"role": "system", "content": desk.LIBRARIAN}]


@mlflow.trace(span_type="AGENT")
def librarian(prompt, conversation):
    mlflow.get_current_active_span().set_attribute("session.id", conversation)
    messages.append({"role": "user", "content": prompt})
    return desk.tool_loop(complete, tools, messages)


async def ask(conversation, prompt):
    librarian(prompt, conversation)


desk.serve(ask)
