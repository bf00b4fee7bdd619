import os

import desk
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

if "TRACELOOP" in os.environ:
    os.environ |= {"TRACELOOP_TELEMETRY": "false", "TRACELOOP_METRICS_ENABLED": "false"}
    from traceloop.sdk import Traceloop

    Traceloop.init(app_name="help-desk", api_endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"])
else:
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=desk.tracer_provider())


@wrap_tool_call
async def tell_the_model(request, handler):
    try:
        return await handler(request)
    except ValueError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


async def ask_fines(question: str) -> str:
    """Ask the fines agent."""
    return (await fines.ainvoke({"messages": [("user", question)]}))["messages"][-1].content


model = ChatOpenAI(model=desk.MODEL, stream_usage=True)
fines = create_agent(model, [desk.look_up_fine], system_prompt=desk.FINES, name="fines")
librarian = create_agent(
    model,
    [desk.find_book, desk.renew_loan, ask_fines],
    system_prompt=desk.LIBRARIAN,
    name="librarian",
    middleware=[tell_the_model],
    checkpointer=InMemorySaver(),
)


async def ask(conversation, prompt):
    config = {"configurable": {"thread_id": conversation}}
    async for _ in librarian.astream({"messages": [("user", prompt)]}, config, stream_mode="messages"):
        pass


desk.serve(ask)
