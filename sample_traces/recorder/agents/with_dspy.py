import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import desk
import dspy
from openinference.instrumentation import using_session
from openinference.instrumentation.dspy import DSPyInstrumentor

DSPyInstrumentor().instrument(tracer_provider=desk.tracer_provider())
dspy.configure(lm=dspy.LM(f"openai/{desk.MODEL}", api_base=desk.BASE_URL, model_type="chat", cache=False))
librarian = dspy.ReAct("question -> answer", list(desk.TOOLS))


async def ask(conversation, prompt):
    with using_session(conversation):
        librarian(question=prompt)


desk.serve(ask)
