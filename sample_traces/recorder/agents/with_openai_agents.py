from collections import defaultdict

import desk
from agents import Agent, ModelSettings, Runner, function_tool, set_default_openai_api
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

OpenAIAgentsInstrumentor().instrument(tracer_provider=desk.tracer_provider())
set_default_openai_api("chat_completions")

model = {"model": desk.MODEL, "model_settings": ModelSettings(include_usage=True)}
fines = Agent("fines", instructions=desk.FINES, tools=[function_tool(desk.look_up_fine)], **model)
tools = [function_tool(desk.find_book), function_tool(desk.renew_loan)]
librarian = Agent("librarian", instructions=desk.LIBRARIAN, tools=tools, handoffs=[fines], **model)
histories = defaultdict(list)


async def ask(conversation, prompt):
    with using_session(conversation):
        result = Runner.run_streamed(librarian, [*histories[conversation], {"role": "user", "content": prompt}])
        async for _ in result.stream_events():
            pass
    histories[conversation] = result.to_input_list()


desk.serve(ask)
