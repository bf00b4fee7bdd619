import desk
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import using_session
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

LlamaIndexInstrumentor().instrument(tracer_provider=desk.tracer_provider())
model = OpenAI(desk.MODEL, api_base=desk.BASE_URL)
librarian = FunctionAgent(name="librarian", llm=model, tools=list(desk.TOOLS), system_prompt=desk.LIBRARIAN)
context = Context(librarian)


async def ask(conversation, prompt):
    with using_session(conversation):
        await librarian.run(prompt, ctx=context)


desk.serve(ask)
