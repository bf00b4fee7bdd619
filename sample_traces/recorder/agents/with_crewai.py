import os

os.environ |= {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}
os.environ |= {"CREWAI_DISABLE_VERSION_CHECK": "true", "ANONYMIZED_TELEMETRY": "false"}

import desk
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation import using_session
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

provider = desk.tracer_provider()
CrewAIInstrumentor().instrument(tracer_provider=provider)
OpenAIInstrumentor().instrument(tracer_provider=provider)
model = LLM(desk.MODEL, stream=True)
tools = [tool(each) for each in desk.TOOLS]
librarian = Agent(role="librarian", goal="Help visitors.", backstory=desk.LIBRARIAN, llm=model, tools=tools)


async def ask(conversation, prompt):
    task = Task(description=prompt, expected_output="A short answer.", agent=librarian)
    with using_session(conversation):
        await Crew(agents=[librarian], tasks=[task]).kickoff_async()


desk.serve(ask)
