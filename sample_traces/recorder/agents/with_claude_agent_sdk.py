import os

import claude_agent_sdk as sdk
import desk
from openinference.instrumentation import using_session
from openinference.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor

ClaudeAgentSDKInstrumentor().instrument(tracer_provider=desk.tracer_provider())


def as_mcp_tool(function):
    async def run(arguments):
        return {"content": [{"type": "text", "text": function(**arguments)}]}

    fields = {name: kind for name, kind in function.__annotations__.items() if name != "return"}
    return sdk.tool(function.__name__, function.__doc__, fields)(run)


options = sdk.ClaudeAgentOptions(
    model="claude-sonnet-4-5",
    system_prompt=desk.LIBRARIAN,
    tools=[],
    mcp_servers={"desk": sdk.create_sdk_mcp_server("desk", tools=[as_mcp_tool(tool) for tool in desk.TOOLS])},
    allowed_tools=[f"mcp__desk__{tool.__name__}" for tool in desk.TOOLS],
    setting_sources=[],
    cwd=os.environ["HOME"],
    env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1"},
)


async def ask(conversation, prompt):
    with using_session(conversation):
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query(prompt)
            async for message in client.receive_response():
                if isinstance(message, sdk.ResultMessage):
                    options.resume = message.session_id


desk.serve(ask)
