import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, UserContent
from pydantic_ai.models.function import FunctionModel
from pydantic_evals import Dataset
from pydantic_evals.evaluators import EqualsExpected

from tests.support.otlp import Trace, assistant, said, turn, user
from turnscope.client import Client
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_reader.chosen_turns import choose_turns
from turnscope_reader.exports import ExportFormat
from turnscope_reader.exports.datasets.cases import export_cases

DOCS = Path(__file__).parents[3] / "docs" / "marks.md"


class Inputs(BaseModel):
    prompt: str | list[UserContent] | None
    history: list[ModelMessage]


def exported(reader, text, format=ExportFormat.CASES):
    pieces = list(export_cases(reader, choose_turns(reader, text), format))
    return b"".join(piece.content for piece in pieces).decode(), [note for piece in pieces for note in piece.notes]


def cases(reader, text=""):
    return {case["name"]: case for case in map(json.loads, exported(reader, text)[0].splitlines())}


@pytest.fixture
def quiz(db):
    history = [said("system", "Be brief."), user("Capital of Peru?"), assistant("Lima.")]
    db.send(turn("first", 0, history[:1], "Capital of Peru?", "Lima.", "quiz"))
    db.send(turn("second", 1, history, "And Chile? 🌎\x85\ufffe", "Quito.", "quiz"))
    Client(db.reader).mark("second", label="bad", note="Wrong country.", tags=["geo"], expected="Santiago.")
    return db.reader


def test_a_case_has_the_history_the_prompt_and_the_expected_answer(quiz):
    [case] = cases(quiz, "marked:bad").values()
    assert case == {
        "name": "quiz/2",
        "inputs": {
            "prompt": "And Chile? 🌎\x85\ufffe",
            "history": [{"role": "user", "content": "Capital of Peru?"}, {"role": "assistant", "content": "Lima."}],
        },
        "expected_output": "Santiago.",
        "metadata": {
            "conversation_id": "quiz",
            "turn_id": "second",
            "agent_name": "second",
            "mark": "bad",
            "note": "Wrong country.",
            "tags": ["geo"],
            "expected_from": "mark",
        },
    }


def test_a_recorded_answer_is_expected_only_if_nothing_speaks_against_it(db):
    names = ("plain", "bad", "noted", "rated", "passed", "overruled", "cut", "whole", "corrected")
    more = {"cut": {"gen_ai.response.finish_reasons": ["length"]}}
    db.send([span for name in names for span in turn(f"{name}-1", 0, [], "Ask.", "Said.", name, more=more.get(name))])
    scores = {"rated": {"value": 2}, "passed": {"label": "pass"}, "overruled": {"label": "fail"}}
    for name, result in scores.items():
        attributes = {f"gen_ai.evaluation.score.{field}": each for field, each in result.items()}
        db.send_logs([Trace(f"{name}-1").log(f"{name}-1", 2, None, attributes, "gen_ai.evaluation.result")])
    client = Client(db.reader)
    client.mark("bad", 1, label="bad")
    client.mark("noted", 1, note="Is this right?")
    client.mark("overruled", 1, label="good")
    client.mark("whole", label="bad")
    client.mark("corrected", label="bad", expected="Better.")

    content, notes = exported(db.reader, "")
    found = {case["name"][:-2]: case["expected_output"] for case in map(json.loads, content.splitlines())}
    recorded = dict.fromkeys(("plain", "passed", "overruled"), "Said.")
    assert found == dict.fromkeys(names) | recorded | {"corrected": "Better."}
    assert notes[0].startswith("5 of 9 cases had no answer to expect.")


@pytest.mark.parametrize("name", ["quiz.cases.json", "quiz.yaml"])
def test_pydantic_evals_loads_the_file_and_runs_an_agent_on_it(quiz, command, tmp_path, monkeypatch, name):
    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: quiz)
    assert command("export", "--filter", "tag:geo", "-o", tmp_path / name).code == 0
    dataset = Dataset[Inputs, str, dict].from_file(tmp_path / name)
    dataset.add_evaluator(EqualsExpected())
    given = []

    def answer(messages, info):
        given.extend(part.content for message in messages for part in message.parts)
        return ModelResponse([TextPart("Santiago.")])

    async def task(inputs):
        result = await Agent(FunctionModel(answer)).run(inputs.prompt, message_history=inputs.history)
        assert result.conversation_id != "quiz"
        return result.output

    assert dataset.evaluate_sync(task, progress=False).averages().assertions == 1
    assert given == ["Capital of Peru?", "Lima.", "And Chile? 🌎\x85\ufffe"]


def test_every_sample_turn_with_content_is_a_case_that_loads(samples):
    content, notes = exported(samples, "", ExportFormat.PYDANTIC_EVALS)
    loaded = Dataset[Inputs, str | dict, dict].from_text(content, "json", default_name="samples").cases
    left_out = [note for note in notes if note.startswith("Left out: the content")]
    assert len(loaded) + len(left_out) == len(choose_turns(samples, "")) > 10 * len(left_out) > 0
    assert {type(case.expected_output) for case in loaded if case.metadata.get("agent_name") == "extractor"} == {dict}
    resumed = [case for case in loaded if case.inputs.prompt is None]
    assert resumed
    assert all(case.inputs.history[-1].parts[-1].part_kind == "tool-return" for case in resumed)


@pytest.mark.slow
def test_ids_choose_a_conversation_or_one_turn(quiz, command, monkeypatch):
    def names(*arguments):
        return [
            json.loads(line)["name"] for line in command("export", *arguments, "--format", "cases").out.splitlines()
        ]

    monkeypatch.setattr("turnscope.cli.options.reader_for", lambda *_: quiz)
    assert names("quiz") == names("--all") == ["quiz/1", "quiz/2"]
    assert names("second") == names("quiz", "--turn", -1) == ["quiz/2"]
    assert command("export", "--filter", "marked:good", "--format", "cases").code == 3


@pytest.mark.slow
def test_the_examples_in_the_docs_run(sample_file, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with receiving(Settings(shutil.copy(sample_file, tmp_path / "default.duckdb"), http_port=0, grpc_port=0)):
        for language, code in re.findall(r"```(sh|python|sql)\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL):
            if language == "python":
                exec(code, {"__name__": __name__})
            elif language == "sql":
                assert "outage" in command("sql", code, "--format", "json").out
            else:
                assert not any(command(*shlex.split(line, comments=True)[1:]).code for line in code.splitlines())
    assert "incident-77/2" in capsys.readouterr().out
