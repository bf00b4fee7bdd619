import asyncio

import desk
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai


@function_tool
async def find_book(title: str) -> str:
    """Say where a book is."""
    return desk.find_book(title)


@function_tool
async def renew_loan(loan: str, weeks: int) -> str:
    """Extend a loan."""
    return desk.renew_loan(loan, weeks)


class Librarian(Agent):
    pass


async def visit(conversation, prompts):
    set_tracer_provider(desk.tracer_provider(), metadata={"session.id": conversation})
    async with AgentSession(llm=openai.LLM(model=desk.MODEL), vad=None, turn_detection="manual") as session:
        await session.start(Librarian(instructions=desk.LIBRARIAN, tools=[find_book, renew_loan]))
        for prompt in prompts:
            await session.run(user_input=prompt)


for each in desk.VISITS.items():
    asyncio.run(visit(*each))
