"""A bike shop's assistant under pydantic-evals: one data set run with two prompts, then chats judged as they happen.

Both models are scripted. `REPEAT` runs each case that many times, and `PAUSE` is the seconds that a model takes.
"""

import asyncio
import os
from dataclasses import dataclass

from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EvaluationReason, Evaluator, LLMJudge
from pydantic_evals.online import wait_for_evaluations
from pydantic_evals.online_capability import OnlineEvaluation

from turnscope_exporter.configuration import configure

PROMPTS = {
    "friendly": "You work at Spoke & Wheel. Be warm and helpful. Look up our policy before you answer.",
    "brief": "You work at Spoke & Wheel. Answer in one short sentence. Look up our policy before you answer.",
}
POLICIES = {
    "returns": "Unused items: 30 days. Helmets cannot be returned once worn.",
    "service": "A full service costs £85 and takes two days.",
    "delivery": "Delivery is free over £50.",
    "hours": "Monday to Saturday, 9 to 6.",
    "warranty": "Frames: five years. Parts: one year.",
}
# For each case: the question, its policy, what the answer must say, and the answer under each prompt.
CASES = {
    "worn-helmet": (
        *("I wore this helmet once. Can I return it?", "returns", "cannot"),
        "I'm sorry, but a helmet cannot be returned once it has been worn.",
        "Yes, you have 30 days.",
    ),
    "service-price": (
        *("How much is a full service?", "service", "£85"),
        "Great question! We would love to look after your bike, and our prices are very fair. Do drop in for a quote.",
        "A full service is £85.",
    ),
    "free-delivery": (
        *("Is delivery free on a £60 order?", "delivery", "£50"),
        "Lovely choice! Delivery often is free, and you will see at the checkout whether yours is.",
        "Yes, delivery is free over £50.",
    ),
    "sunday": (
        *("Are you open on Sunday?", "hours", "Saturday"),
        "I'm afraid not, but we would be glad to see you Monday to Saturday, 9 to 6.",
        "No, we open Monday to Saturday.",
    ),
    "cracked-frame": (
        *("My frame cracked after three years. Am I covered?", "warranty", "five years"),
        "Oh no, I hope you weren't hurt! Frames are covered for five years, so bring it in.",
        "Yes, frames are covered for five years.",
    ),
    "bike-hire": ("Can I hire a tandem?", "hire", "no", "", ""),
}
CHATS = {"ines": ("sunday", "service-price", "cracked-frame"), "marek": ("free-delivery", "worn-helmet")}
PAUSE = float(os.environ.get("PAUSE", 0))


async def assistant(messages, info):
    question = [part.content for message in messages for part in message.parts if part.part_kind == "user-prompt"][-1]
    _, topic, _, *answers = next(case for case in CASES.values() if case[0] == question)
    if isinstance(messages[-1].parts[0], ToolReturnPart):
        part = TextPart(answers[list(PROMPTS.values()).index(info.instructions)])
    else:
        part = ToolCallPart("policy", {"topic": topic})
    usage = RequestUsage(input_tokens=90 + 40 * len(messages), output_tokens=len(getattr(part, "content", "a call")))
    await asyncio.sleep(PAUSE * (1 + usage.output_tokens / 40))
    return ModelResponse([part], usage=usage, provider_name="openai")


async def judge(messages, info):
    answer = messages[-1].parts[-1].content
    faults = {"30 days": "The policy rules out worn helmets.", "quote": "It gives no price.", "often": "It hedges."}
    fault = next((reason for sign, reason in faults.items() if sign in answer), None)
    grade = {"reason": fault or "It states the policy.", "pass": not fault, "score": 0.2 if fault else 0.9}
    await asyncio.sleep(PAUSE * 2)
    parts = [ToolCallPart(info.output_tools[0].name, grade)]
    return ModelResponse(parts, usage=RequestUsage(input_tokens=400, output_tokens=30), provider_name="openai")


def policy(topic: str) -> str:
    """The shop's policy on a topic."""
    if topic not in POLICIES:
        raise LookupError(f"there is no policy on {topic}")
    return POLICIES[topic]


@dataclass
class StatesTheFact(Evaluator):
    def evaluate(self, ctx):
        is_said = ctx.expected_output in ctx.output
        return EvaluationReason(is_said, None if is_said else f'It never says "{ctx.expected_output}".')


@dataclass
class Words(Evaluator):
    def evaluate(self, ctx):
        return len(ctx.output.split())


def shop(prompt, **settings):
    model = FunctionModel(assistant, model_name="gpt-4o-mini")
    return Agent(model, name="shop", instructions=PROMPTS[prompt], tools=[policy], **settings)


def follows_policy():
    model = FunctionModel(judge, model_name="gpt-4o")
    named = {"evaluation_name": "follows_policy", "include_reason": True}
    return LLMJudge("The answer is true to the policy.", model, assertion=named, score={"evaluation_name": "quality"})


async def experiment(prompt):
    async def answer(question):
        return (await shop(prompt).run(question)).output

    cases = [Case(name=name, inputs=case[0], expected_output=case[2]) for name, case in CASES.items()]
    dataset = Dataset(name="shop-questions", cases=cases, evaluators=[StatesTheFact(), follows_policy(), Words()])
    await dataset.evaluate(answer, name=f"{prompt}-prompt", progress=False, repeat=int(os.environ.get("REPEAT", 1)))


async def chat(user, cases):
    agent, history = shop("friendly", capabilities=[OnlineEvaluation(evaluators=[follows_policy(), Words()])]), None
    for name in cases:
        result = await agent.run(
            CASES[name][0], message_history=history, conversation_id=f"shop-{user}", metadata={"user_id": user}
        )
        history = result.all_messages()
        await wait_for_evaluations()


async def main():
    configure(service_name="bike-shop")
    Agent.instrument_all()
    for prompt in PROMPTS:
        await experiment(prompt)
    for user, cases in CHATS.items():
        await chat(user, cases)


asyncio.run(main())
