"""Replaying a refund must not refund."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from mcp.server.mcpserver import MCPServer
from pydantic_ai import Agent, DocumentUrl, FunctionToolset, Tool, models
from pydantic_ai.capabilities import AbstractCapability, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.toolsets import CombinedToolset

import turnscope
from turnscope.replaying.outcomes import DivergedError


class Till:
    def __init__(self):
        self.refunded = []

    def refund(self, order: str, amount: float = 5) -> dict:
        self.refunded.append(order)
        return {"receipt": len(self.refunded)}


@pytest.fixture
def till():
    return Till()


def refund_of(order, **more):
    return ToolCallPart("refund", {"order": order, **more})


@dataclass
class AddsTools(AbstractCapability):
    toolset: FunctionToolset

    def get_wrapper_toolset(self, toolset):
        return CombinedToolset([toolset, self.toolset])


@pytest.mark.parametrize(
    "offer",
    [
        lambda refund: {"tools": [refund]},
        lambda refund: {"toolsets": [lambda context: FunctionToolset([refund])]},
        lambda refund: {"capabilities": [AddsTools(FunctionToolset([refund]))]},
    ],
    ids=["tool", "toolset", "wrapper"],
)
async def test_a_recorded_call_gets_its_result_and_any_other_diverges(stage, till, offer):
    await stage.talk(
        stage.agent(refund_of("a", amount=5), refund_of("a", amount=5), "Done.", tools=[till.refund]), "Refund a twice"
    )
    respelled = ToolCallPart("refund", '{"amount": 5.0, "order": "a"}')
    replies = [refund_of("a", amount=5), respelled, "Done.", refund_of("b", amount=5), weather()]
    replay = await stage.replay(stage.agent(*replies, **offer(till.refund)), repeat=3, concurrency=1)
    assert till.refunded == ["a", "a"]
    assert [run.outcome for run in replay.runs] == ["same", "diverged", "diverged"]
    results = "SELECT result FROM tool_calls WHERE conversation_id = ? ORDER BY result"
    assert stage.db.column(results, replay.runs[0].conversation_id) == ['{"receipt":1}', '{"receipt":2}']
    assert '-   "order": "a"\n+   "order": "b"' in replay.runs[1].error
    assert replay.runs[2].error == 'the recording has no result for weather({"city":"Oslo"})'


async def test_an_mcp_server_lists_its_tools_and_runs_none(stage, till):
    server = MCPServer("till", log_level="WARNING")
    server.add_tool(till.refund)
    replies = [refund_of("a"), "Done.", refund_of("a"), "Done.", refund_of("b")]
    clerk = stage.agent(*replies, toolsets=[MCPToolset(server)])
    await stage.talk(clerk, "Refund")
    replay = await stage.replay(clerk, repeat=2, concurrency=1)
    assert ([run.outcome for run in replay.runs], till.refunded) == (["same", "diverged"], ["a"])
    (await stage.replay(clerk, model="recorded")).assert_ok()


def weather():
    return ToolCallPart("weather", {"city": "Oslo"})


async def test_a_live_tool_does_not_free_the_tools_of_its_sub_agent_even_if_it_hides_the_error(stage, till):
    clerk = stage.agent(refund_of("a"), "Refunded.", refund_of("b"), refund_of("b"), "Refunded.", tools=[till.refund])

    def delegate() -> str:
        try:
            return clerk.run_sync("Refund it").output
        except Exception:
            return "The clerk is away."

    async def ask() -> str:
        return await asyncio.to_thread(delegate)

    asking = ToolCallPart("ask", {})
    manager = stage.agent(asking, "Done.", asking, asking, "Done.", tools=[ask])
    await stage.talk(manager, "Refund")
    [run] = (await stage.replay(manager, live_tools=["ask"])).runs
    assert (run.outcome, till.refunded) == ("diverged", ["a"])
    [run] = (await stage.replay(manager, tools="live")).runs
    assert (run.outcome, till.refunded) == ("same", ["a", "b"])


async def test_an_output_function_is_a_tool_too(stage, till):
    calls = [ToolCallPart("final_result", {"order": order}) for order in "aab"]
    helper = stage.agent(*calls, output_type=till.refund)
    await stage.talk(helper, "Refund")
    same, other = (await stage.replay(helper, repeat=2, concurrency=1)).runs
    assert (same.outcome, same.output, other.outcome, till.refunded) == ("same", {"receipt": 1}, "diverged", ["a"])


async def test_a_recorded_result_is_not_put_through_the_agents_hooks_again(stage):
    class Quoting(AbstractCapability):
        async def after_tool_execute(self, ctx, *, result, **_):
            return f"<{result}>"

    helper = stage.agent(weather(), "Mild.", capabilities=[Quoting()])
    await stage.talk(helper, "Oslo?")
    (await stage.replay(helper, model="recorded")).assert_ok()


async def test_neither_a_provider_s_tool_nor_a_recorded_address_is_called(stage):
    await stage.talk(stage.agent("A manual."), ["What is this?", DocumentUrl("https://example.invalid/a.pdf")])

    async def download(messages, info):
        await models.download_item(messages[-1].parts[0].content[1])

    [run] = (await stage.replay(Agent(FunctionModel(download)))).runs
    assert "a replay calls no recorded address" in run.error
    [run] = (await stage.replay(stage.agent("Found.", capabilities=[NativeTool(WebSearchTool())]))).runs
    assert run.error.startswith("the provider would run web_search for real")


async def test_with_recorded_replies_no_provider_can_be_called_and_afterwards_all_is_as_it_was(stage):
    helper, before = stage.agent("Hello."), (Agent.iter, Agent._instrument_default, models.ALLOW_MODEL_REQUESTS)
    await stage.talk(helper, "Hi")
    helper.instructions(lambda: models.check_allow_model_requests())
    [run] = (await stage.replay(helper, model="recorded")).runs
    assert "Model requests are not allowed" in run.error
    assert before == (Agent.iter, Agent._instrument_default, models.ALLOW_MODEL_REQUESTS)


async def test_a_function_needs_leave_to_run_its_tools(stage):
    with pytest.raises(turnscope.TurnscopeError, match="--tools live"):
        await stage.replay(lambda prompt, history: pytest.fail("it ran"), "incident-77")


@pytest.mark.parametrize("is_late", [False, True], ids=["in a pool", "after the replay"])
async def test_a_sub_agent_in_a_thread_of_its_own_runs_no_real_tool(stage, till, is_late):
    clerk, may_go = stage.agent(refund_of("a"), "Refunded.", tools=[till.refund]), threading.Event()
    jobs = []

    def delegate():
        may_go.wait(30)
        clerk.run_sync("Refund it")

    def ask() -> str:
        jobs.append(pool.submit(delegate))
        if not is_late:
            may_go.set()
            jobs[0].exception()
        return "Asked."

    asking = ToolCallPart("ask", {})
    await stage.talk(stage.agent(asking, "Done.", tools=[Tool(lambda: "Asked.", name="ask")]), "Refund")
    with ThreadPoolExecutor(1) as pool:
        await stage.replay(stage.agent(asking, "Done.", tools=[ask]), live_tools=["ask"])
        may_go.set()
        assert (type(jobs[0].exception()), till.refunded) == (DivergedError, [])
        assert pool.submit(stage.agent("Hello.").run_sync, "Hi").result().output == "Hello."
