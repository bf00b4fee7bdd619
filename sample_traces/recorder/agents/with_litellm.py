import asyncio
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import desk
import litellm
from opentelemetry import trace

trace.set_tracer_provider(desk.tracer_provider())
litellm.callbacks = ["otel"]
tools = {tool.__name__: tool for tool in desk.TOOLS}
messages = [{"role": "system", "content": desk.LIBRARIAN}]


async def chunks(request):
    return [chunk async for chunk in await litellm.acompletion(**request)]


async def ask(conversation, prompt):
    loop = asyncio.get_running_loop()
    complete = desk.streamed_by(lambda **request: asyncio.run_coroutine_threadsafe(chunks(request), loop).result())
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": conversation}
    with trace.get_tracer("help-desk").start_as_current_span("invoke_agent librarian", attributes=attributes):
        messages.append({"role": "user", "content": prompt})
        await asyncio.to_thread(desk.tool_loop, complete, tools, messages)
    # LiteLLM makes its spans later, in the background.
    await asyncio.sleep(2)


desk.serve(ask)
