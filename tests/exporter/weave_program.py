"""Written for Weave. The tests run it with Weave and, with its import and `init` line changed, with turnscope."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import weave
from opentelemetry import trace
from weave.conversation import (
    LLM,
    BlobPart,
    Message,
    ReasoningPart,
    SubAgent,
    TextPart,
    Tool,
    ToolCallPart,
    Turn,
    Usage,
)
from weave.conversation.adapters import openai

weave.init("tests")
application = trace.get_tracer("application")


def tool_loop():
    history = [Message.system("Be brief."), Message.user("Wie warm ist es in Köln? 🌡")]
    with weave.Conversation(
        conversation_id="tools",
        conversation_name="Weather",
        agent_name="forecaster",
        agent_id="f-1",
        agent_version="2",
        agent_description="Knows the weather",
        model="gpt-4o",
        attributes={"team": "maps"},
    ) as conversation:
        with conversation.start_turn(user_message=history[1].content, system_instructions=["Use tools."]) as turn:
            turn.set_attributes({"attempt": 1})
            calls = [ToolCallPart(id=f"c{n}", name="weather", arguments={"city": "Köln", "n": n}) for n in (1, 2)]
            with turn.start_llm(provider_name="openai", system_instructions=["Use tools."]) as llm:
                llm.request_temperature, llm.request_stop_sequences = 0.0, ["END"]
                llm.record(
                    input_messages=list(history),
                    output_messages=[Message.assistant("Checking.", tool_calls=calls)],
                    usage=Usage(input_tokens=90, output_tokens=20, reasoning_tokens=5, cache_read_input_tokens=64),
                    reasoning="Two sources are safer.",
                    finish_reasons=["tool_call"],
                    response_id="r1",
                    response_model="gpt-4o-2024-08-06",
                )
            with (
                suppress(TimeoutError),
                turn.start_tool(name="weather", arguments=calls[0].arguments, tool_call_id="c1"),
            ):
                raise TimeoutError("no answer")
            with turn.start_tool(name="weather", arguments=calls[1].arguments, tool_call_id="c2") as tool:
                tool.result = {"celsius": 21.5, "at": datetime(2026, 1, 2, tzinfo=UTC)}
            history += [*llm.output_messages, Message(role="tool", tool_call_id="c1", content="timed out")]
            history.append(Message.tool_result("c2", tool.result))
            with turn.start_llm() as llm:
                llm.input_messages = list(history)
                llm.think("One is enough.").output("21,5 °C.")
        with conversation.start_turn(agent_name="editor") as turn:
            turn.user("Write it up.").record(model="gpt-4o-mini", output_messages=[Message.assistant("Mild.")])
            with turn.start_subagent(name="writer", system_instructions=["Write."]) as writer:
                writer.record(input_messages=[Message.user("21.5")], tool_name="write", tool_call_id="c3")
                with writer.start_llm() as llm, application.start_as_current_span("POST"):
                    parts = [ReasoningPart(content="Hm."), TextPart(content="Mild."), BlobPart(content="AAAA")]
                    llm.output_messages = [Message(role="assistant", parts=parts)]
                with writer.start_subagent(name="checker") as checker, weave.start_tool(name="spell") as tool:
                    tool.result = checker.tool_call_result = True
        with suppress(ValueError), conversation.start_turn(user_message="Again."), weave.start_llm():
            raise ValueError("the model is overloaded")


def with_the_modules_functions():
    weave.start_conversation(conversation_id="private", agent_name="bank", include_content=False)
    with weave.start_turn(user_message="My PIN is 1234", model="gpt-4o"):
        with weave.start_llm(provider_name="openai"):
            weave.get_current_llm().output("Do not tell me that.").usage = Usage(input_tokens=7, output_tokens=6)
        weave.get_current_turn().record(agent_name="teller")
        with weave.start_tool(name="lock", arguments="1234"):
            pass
    weave.end_conversation()


async def side_by_side():
    async def research(subagent):
        with subagent:
            await asyncio.sleep(0)
            with subagent.start_llm(model="m") as llm:
                llm.output(f"{subagent.name} is done.")

    with application.start_as_current_span("GET"):
        conversation = weave.start_conversation(conversation_id="parallel", continue_parent_trace=True)
        with conversation, weave.start_turn(user_message="Compare.", agent_name="lead"):
            await asyncio.gather(*map(research, [weave.start_subagent(name=name) for name in ("left", "right")]))
            items = [
                {"role": "user", "content": [{"type": "input_text", "text": "Compare."}]},
                {"type": "reasoning", "summary": [{"text": "a"}, {"text": "b"}]},
                *({"type": "function_call", "call_id": n, "name": "ask", "arguments": "{}"} for n in "12"),
                *({"type": "function_call_output", "call_id": n, "output": "done"} for n in "12"),
            ]
            counts = SimpleNamespace(
                input_tokens=4, output_tokens=2, input_tokens_details=None, output_tokens_details=None
            )
            with weave.start_llm(model="m") as llm:
                llm.output("They agree.").record(
                    input_messages=openai.message_from_openai_responses_input(items)[0],
                    reasoning=openai.reasoning_from_openai_responses(items[1]),
                    usage=openai.usage_from_openai_responses(SimpleNamespace(usage=counts)),
                )


def after_the_fact():
    def during(start, end):
        noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
        return {"started_at": noon + timedelta(seconds=start), "ended_at": noon + timedelta(seconds=end)}

    steps = [
        Tool(name="search", arguments={"q": "x"}, result=["y"], **during(1, 2)),
        SubAgent(name="reader", output_messages=[Message.assistant("It says y.")], **during(2, 3)),
        LLM(model="m", output_messages=[Message.assistant("y")], usage=Usage(input_tokens=3), **during(3, 4)),
    ]
    result = weave.log_turn(conversation_id="logged", agent_name="a", messages=[Message.user("x?")], spans=steps)
    assert (result.span_count, len(result.trace_ids[0]), len(result.root_span_ids[0])) == (4, 32, 16)
    turns = [Turn(messages=[Message.user("Go on.")], **during(n, n + 1)) for n in (10, 20)]
    weave.log_conversation(conversation_id="logged", agent_name="b", turns=turns, attributes={"batch": True})


tool_loop()
with_the_modules_functions()
asyncio.run(side_by_side())
after_the_fact()
