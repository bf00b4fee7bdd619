"""The Pydantic AI agents of the sample stories, written again from what they recorded. None can reach a model."""

from pydantic import BaseModel, Field
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.function import FunctionModel


def forbidden(*_):
    raise AssertionError("a real tool or model was called")


def agent(name, **options):
    return Agent(FunctionModel(forbidden), name=name, **options)


def get_weather(city: str):
    """Current weather in a city."""
    forbidden()


def find_trains(origin: str, destination: str):
    """Next train between two stations."""
    forbidden()


def refund(amount: int):
    forbidden()


def ask_warehouse(item: str):
    forbidden()


def read_balance(account: str):
    forbidden()


def lookup_order(order_id: int):
    forbidden()


def search_papers(query: str):
    forbidden()


async def verify(claim: str):
    return (await agent("fact_checker", instructions="Check one claim.").run(claim)).output


async def research(topic: str):
    researcher = agent("researcher", instructions="Research briefly.", tools=[search_papers, verify])
    return (await researcher.run(f"Research: {topic}")).output


async def summarised(messages):
    if len(messages) < 5:
        return messages
    summariser = agent("summariser", instructions="Summarise the conversation.")
    summary = await summariser.run("Summarise the above.", message_history=messages[:-1])
    return [ModelRequest([UserPromptPart(f"Summary so far: {summary.output}")]), messages[-1]]


class City(BaseModel):
    name: str
    population: int = Field(gt=0)


janitor = agent("janitor", output_type=[str, DeferredToolRequests])


@janitor.tool_plain(requires_approval=True)
def delete_file(path: str):
    forbidden()


AGENTS = {
    "deferred-tools": agent("shop", tools=[refund, ask_warehouse], output_type=[str, DeferredToolRequests]),
    "failed-runs": agent("bank", instructions="Answer account questions.", tools=[read_balance]),
    "few-shot-history": agent("landmarks"),
    "forks": agent("joker", instructions="Tell jokes."),
    "keep-last-processor": agent(
        "forgetful", tools=[get_weather, find_trains], capabilities=[ProcessHistory(lambda messages: messages[-3:])]
    ),
    "parallel-tools": agent("travel", instructions="你是一個幽默的旅遊助手。", tools=[get_weather, find_trains]),
    "restored-history": agent("memo", system_prompt="Remember what the user says.", tools=[get_weather]),
    "streamed-thinking-and-image": agent("vision", instructions="Describe images.", tools=[get_weather]),
    "structured-output-retry": agent("extractor", output_type=City),
    "sub-agents": agent("coordinator", instructions="Delegate research.", tools=[research]),
    "summarised-history": agent("tutor", instructions="Teach Python.", capabilities=[ProcessHistory(summarised)]),
    "tool-approval": janitor,
    "tool-retry": agent("support", tools=[lookup_order]),
    "two-turns-in-one-trace": agent("travel", tools=[get_weather]),
}
