"""Sets no conversation id, so the turns can be linked only by their history."""

from collections import defaultdict

import desk
from agent_framework import Agent
from agent_framework.observability import configure_otel_providers
from agent_framework.openai import OpenAIChatCompletionClient

configure_otel_providers(enable_sensitive_data=True)

client = OpenAIChatCompletionClient(model=desk.MODEL)
fines = Agent(client, desk.FINES, name="fines", tools=[desk.look_up_fine])
tools = [desk.find_book, desk.renew_loan, fines.as_tool(name="ask_fines", arg_name="question")]
librarian = Agent(client, desk.LIBRARIAN, name="librarian", tools=tools)
sessions = defaultdict(librarian.create_session)


async def ask(conversation, prompt):
    async for _ in librarian.run(prompt, session=sessions[conversation], stream=True):
        pass


desk.serve(ask)
