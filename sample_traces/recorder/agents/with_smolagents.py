import desk
from openinference.instrumentation import using_session
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument(tracer_provider=desk.tracer_provider())


@tool
def find_book(title: str) -> str:
    """Say where a book is.

    Args:
        title: Its title.
    """
    return desk.find_book(title)


@tool
def renew_loan(loan: str, weeks: int) -> str:
    """Extend a loan.

    Args:
        loan: Its number.
        weeks: For how long.
    """
    return desk.renew_loan(loan, weeks)


librarian = ToolCallingAgent(
    [find_book, renew_loan], OpenAIModel(desk.MODEL), name="librarian", verbosity_level=-1, stream_outputs=True
)
librarian.prompt_templates["system_prompt"] = desk.LIBRARIAN


async def ask(conversation, prompt):
    with using_session(conversation):
        librarian.run(prompt, reset=False)


desk.serve(ask)
