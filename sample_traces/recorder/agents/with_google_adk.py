import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ.setdefault("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")

import desk
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.telemetry.setup import maybe_set_otel_providers
from google.genai.types import Content, Part

maybe_set_otel_providers()

model = LiteLlm(f"openai/{desk.MODEL}")
librarian = LlmAgent(
    name="librarian",
    model=model,
    instruction=desk.LIBRARIAN,
    tools=[desk.find_book, desk.renew_loan],
    sub_agents=[LlmAgent(name="fines", model=model, instruction=desk.FINES, tools=[desk.look_up_fine])],
    on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
)
runner = Runner(agent=librarian, app_name="desk", session_service=InMemorySessionService(), auto_create_session=True)


async def ask(conversation, prompt):
    message = Content(role="user", parts=[Part(text=prompt)])
    config = RunConfig(streaming_mode=StreamingMode.SSE)
    async for _ in runner.run_async(user_id="reader", session_id=conversation, new_message=message, run_config=config):
        pass


desk.serve(ask)
