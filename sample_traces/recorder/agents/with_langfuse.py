import os

os.environ["LANGFUSE_BASE_URL"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]

import desk
from langfuse import observe, propagate_attributes
from langfuse.openai import OpenAI

complete = desk.streamed_by(OpenAI().chat.completions.create)
tools = {tool.__name__: observe(tool, as_type="tool") for tool in desk.TOOLS}
messages = [{"role": "system", "content": desk.LIBRARIAN}]


@observe()
def librarian(prompt):
    messages.append({"role": "user", "content": prompt})
    return desk.tool_loop(complete, tools, messages)


async def ask(conversation, prompt):
    with propagate_attributes(session_id=conversation, user_id="ada"):
        librarian(prompt)


desk.serve(ask)
