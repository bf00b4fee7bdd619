"""Picks a recorded conversation up again, and then tries another second turn. It needs no API key.

Start `turnscope`, then run this. The agent keeps no history of its own: each run gets it from turnscope.
"""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

import turnscope

turnscope.configure(service_name="travel")
Agent.instrument_all()


def plan(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Stands in for a model, and shows what it remembers."""
    wishes = [str(part.content) for message in messages for part in message.parts if isinstance(part, UserPromptPart)]
    return ModelResponse([TextPart(f"The plan so far: {' + '.join(wishes)}")])


agent = Agent(FunctionModel(plan, model_name="scripted"), name="planner", system_prompt="You plan short trips.")


def ask(prompt: str, history: list[ModelMessage] | None = None) -> str:
    result = agent.run_sync(prompt, message_history=history)
    print(f"> {prompt}\n{result.output}")
    if not turnscope.flush():
        raise SystemExit("No receiver took the turn. Start `turnscope` first.")
    return result.conversation_id


trip = ask("A weekend in Kyoto")

recorded = turnscope.connect()
ask("temples", recorded.all_messages(trip))
what_if = ask("food markets", recorded.all_messages(trip, until=1, fork=True))

print(f"{trip} has {recorded.conversation(trip).turn_count} turns")
print(f"{what_if} was forked from {recorded.conversation(what_if).forked_from}")
