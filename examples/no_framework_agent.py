"""An agent with no framework that reports to turnscope. Its model is a script, so it needs no API key.

Start `turnscope`, then run this.
"""

import json

import turnscope
from turnscope.conversation import Message, ToolCallPart, Turn, Usage

INSTRUCTIONS = "You answer questions about trains. Be brief."

replies = iter(
    [
        Message.assistant(tool_calls=[ToolCallPart(id="1", name="next_train", arguments={"to": "Ghent"})]),
        Message.assistant(tool_calls=[ToolCallPart(id="2", name="next_train", arguments={"to": "Gent-Sint-Pieters"})]),
        Message.assistant("The next train to Ghent leaves at **14:32** from platform 9."),
        Message.assistant("No, your ticket is good for any train today."),
    ]
)


def model(history: list[Message]) -> tuple[Message, Usage]:
    """Put your provider's client here."""
    return next(replies), Usage(input_tokens=40 * len(history), output_tokens=18)


def next_train(to: str) -> dict[str, object]:
    if to != "Gent-Sint-Pieters":
        raise LookupError(f"There is no station named {to}. Did you mean Gent-Sint-Pieters?")
    return {"leaves": "14:32", "platform": 9}


def run_tool(turn: Turn, call: ToolCallPart) -> Message:
    try:
        with turn.start_tool(name=call.name, arguments=call.arguments, tool_call_id=call.id) as tool:
            tool.result = next_train(**json.loads(call.arguments))
    except LookupError as error:
        return Message.tool_result(call.id, str(error))
    return Message.tool_result(call.id, tool.result)


def answer(turn: Turn, history: list[Message]) -> str:
    while True:
        with turn.start_llm(system_instructions=[INSTRUCTIONS]) as llm:
            reply, usage = model(history)
            llm.record(input_messages=list(history), output_messages=[reply], usage=usage)
        history.append(reply)
        calls = [part for part in reply.parts if isinstance(part, ToolCallPart)]
        if not calls:
            return reply.content
        history += [run_tool(turn, call) for call in calls]


turnscope.configure(service_name="timetable")

history: list[Message] = []
with turnscope.Conversation(agent_name="conductor", model="scripted") as conversation:
    for prompt in ("When is the next train to Ghent?", "Do I need to book a seat?"):
        history.append(Message.user(prompt))
        with conversation.start_turn(user_message=prompt) as turn:
            print(f"> {prompt}\n{answer(turn, history)}")
