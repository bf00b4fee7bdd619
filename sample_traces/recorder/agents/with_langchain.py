import os
from pathlib import Path

import desk
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

callbacks = []
if "LANGFUSE_PUBLIC_KEY" in os.environ:
    os.environ["LANGFUSE_BASE_URL"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    from langfuse.langchain import CallbackHandler

    callbacks.append(CallbackHandler())
else:
    import openlit

    (prices := Path.home() / "prices.json").write_text("{}")
    openlit.init(application_name="help-desk", pricing_json=str(prices), disable_metrics=True)


@wrap_tool_call
def tell_the_model(request, handler):
    try:
        return handler(request)
    except ValueError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


librarian = create_agent(
    ChatOpenAI(model=desk.MODEL, stream_usage=True),
    list(desk.TOOLS),
    system_prompt=desk.LIBRARIAN,
    name="librarian",
    middleware=[tell_the_model],
    checkpointer=InMemorySaver(),
)


async def ask(conversation, prompt):
    config = {"configurable": {"thread_id": conversation}, "callbacks": callbacks}
    for _ in librarian.stream({"messages": [("user", prompt)]}, config, stream_mode="messages"):
        pass


desk.serve(ask)
