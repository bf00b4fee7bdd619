import json

import pytest
from pydantic_ai import NativeOutput

from tests.support.pydantic_ai_runs import PICTURE, Forecast, Studio, weather_in
from turnscope_reader.exports.request import export_call
from turnscope_reader.transcript.lineage import Window


async def test_a_call_comes_with_its_model_settings_tools_and_output_schema(db):
    studio, settings = Studio(), {"temperature": 0.2, "max_tokens": 50, "seed": 0}
    options = {"system_prompt": "Be kind.", "instructions": "Be brief.", "output_type": NativeOutput(Forecast)}
    agent = studio.agent(weather_in("Oslo"), '{"degrees": 21}', model_settings=settings, **options)
    result = await studio.talk(agent, ["Here?", PICTURE])
    studio.send(db.store)
    content, notes = export_call(db.reader, result.conversation_id, Window(), "-1")
    request = json.loads(content)
    assert request.items() >= {"model": "scripted", **settings}.items()
    kind, brief, prompt, call, answer = request["messages"]
    assert [kind, brief] == [{"role": "system", "content": text} for text in ("Be kind.", "Be brief.")]
    assert prompt["content"][1]["image_url"]["url"] == PICTURE.data_uri
    assert answer["tool_call_id"] == call["tool_calls"][0]["id"]
    assert request["tools"][0]["function"]["parameters"]["required"] == ["city"]
    assert request["response_format"]["json_schema"]["schema"]["required"] == ["degrees"]
    assert "tool_choice" in notes[-1] and "temperature" not in notes[-1]


@pytest.mark.parametrize("recording", ["help-desk-langgraph", "help-desk-vercel-ai"])
def test_another_framework_s_call_has_its_instructions_once(db, recording):
    db.replay(recording)
    query = "SELECT conversation_id, turn_id, span_id FROM llm_calls WHERE context_length > 3 ORDER BY started_at"
    conversation_id, turn_id, span_id = db.tuples(query)[0]
    request = json.loads(export_call(db.reader, conversation_id, Window(turn_id), span_id).content)
    assert [each["content"] for each in request["messages"] if each["role"] == "system"] == [
        "You staff a library's help desk."
    ]
    assert request["model"] == "gpt-4o-mini"
    assert all(tool["function"]["parameters"]["properties"] for tool in request["tools"])


def test_the_command_names_a_call_that_is_not_there(default_samples, command):
    code, _, err = command("export", "incident-77", "--turn", "1", "--call", "99")
    assert code == 3 and "has no LLM call 99" in err
