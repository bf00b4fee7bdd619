from functools import cache

import desk
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.telemetry import StrandsTelemetry

StrandsTelemetry().setup_otlp_exporter()
common = {"model": OpenAIModel(model_id=desk.MODEL), "callback_handler": None}


@tool
async def ask_fines(question: str) -> str:
    """Ask the fines agent."""
    fines = Agent(name="fines", system_prompt=desk.FINES, tools=[tool(desk.look_up_fine)], **common)
    return str(await fines.invoke_async(question))


@cache
def librarian(conversation):
    tools = [tool(desk.find_book), tool(desk.renew_loan), ask_fines]
    attributes = {"session.id": conversation}
    return Agent(name="librarian", system_prompt=desk.LIBRARIAN, tools=tools, trace_attributes=attributes, **common)


async def ask(conversation, prompt):
    async for _ in librarian(conversation).stream_async(prompt):
        pass


desk.serve(ask)
