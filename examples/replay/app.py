"""A shop's agent with a mistake in its instructions. Its model is a script, so it needs no API key.

docs/replay.md tells how to find the bad answer, fix it, and keep it fixed.
"""

import re

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import turnscope

INSTRUCTIONS = "You help a shop's customers. Returns are accepted for 14 days."  # The shop allows 30.


def scripted(messages, info):
    """Like a real model, it looks the order up and then goes by its instructions."""
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        age, limit = last.content["days_since_delivery"], int(re.search(r"\d+", info.instructions)[0])
        verdict = "you can return it" if age <= limit else "it is too late to return it"
        return ModelResponse([TextPart(f"It came {age} days ago, so {verdict}.")])
    if order := re.search(r"A-\d+", last.content):
        return ModelResponse([ToolCallPart("lookup_order", {"order_id": order[0]})])
    return ModelResponse([TextPart("Which order is it?")])


agent = Agent(FunctionModel(scripted, model_name="scripted"), name="returns", instructions=INSTRUCTIONS)


@agent.tool_plain
def lookup_order(order_id: str) -> dict[str, int]:
    """Find when an order was delivered."""
    print(f"(asking the warehouse about {order_id})")
    return {"days_since_delivery": 20}


if __name__ == "__main__":
    turnscope.configure(service_name="shop")
    Agent.instrument_all()
    history = []
    for prompt in ("Can I return my lamp?", "It is order A-1182."):
        result = agent.run_sync(prompt, message_history=history, conversation_id="lamp")
        history = result.all_messages()
        print(f"> {prompt}\n{result.output}")
