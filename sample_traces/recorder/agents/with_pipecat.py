import asyncio

import desk
from opentelemetry import trace
from pipecat.adapters.schemas.function_schema import FunctionSchema
from pipecat.adapters.schemas.tools_schema import ToolsSchema
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.runner import PipelineRunner
from pipecat.pipeline.task import PipelineParams, PipelineTask
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.openai.llm import OpenAILLMService

trace.set_tracer_provider(desk.tracer_provider())


async def run_tool(call):
    await call.result_callback(getattr(desk, call.function_name)(**call.arguments))


async def speak(task, prompts):
    """Plays the frames that a microphone and a loudspeaker would cause."""
    for prompt in prompts:
        await asyncio.sleep(1)
        await task.queue_frames([frames.UserStartedSpeakingFrame(), frames.UserStoppedSpeakingFrame()])
        await asyncio.sleep(1)
        await task.queue_frame(frames.LLMMessagesAppendFrame([{"role": "user", "content": prompt}], run_llm=True))
        await asyncio.sleep(8)
        await task.queue_frames([frames.BotStartedSpeakingFrame(), frames.BotStoppedSpeakingFrame()])
    await task.stop_when_done()


async def visit(conversation, prompts):
    model = OpenAILLMService(api_key="none", model=desk.MODEL)
    model.register_function(None, run_tool)
    tools = ToolsSchema([FunctionSchema(tool.__name__, tool.__doc__, {}, []) for tool in desk.TOOLS])
    context = LLMContextAggregatorPair(LLMContext([{"role": "system", "content": desk.LIBRARIAN}], tools))
    task = PipelineTask(
        Pipeline([context.user(), model, context.assistant()]),
        params=PipelineParams(enable_metrics=True, enable_usage_metrics=True),
        enable_tracing=True,
        conversation_id=conversation,
    )
    await asyncio.gather(PipelineRunner().run(task), speak(task, prompts))


for each in desk.VISITS.items():
    asyncio.run(visit(*each))
