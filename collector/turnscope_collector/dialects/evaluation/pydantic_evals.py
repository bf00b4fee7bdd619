"""pydantic-evals. An experiment is one trace: its span holds cases, and each case its task and its evaluators."""

import re
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects.evaluation import results
from turnscope_collector.dialects.values import amount, json_mapping, mapping, text
from turnscope_collector.normalised.evaluation import Case, Evaluation, Experiment, Score
from turnscope_schemas import attributes as names

SCOPE = "pydantic-evals"
SOURCE = "gen_ai.evaluation.evaluator.source"
_LLM_JUDGE = "LLMJudge"
JUDGE_AGENTS = {
    "judge_output": _LLM_JUDGE,
    "judge_input_output": _LLM_JUDGE,
    "judge_output_expected": _LLM_JUDGE,
    "judge_input_output_expected": _LLM_JUDGE,
    "judge_without_text": _LLM_JUDGE,
    "judge_questions": _LLM_JUDGE,
    "judge_g_eval": "GEval",
}
"""The library's own agents, each with its evaluator. Without Logfire, nothing else shows that they are judges."""

_NAME_KEYS = ("name", "dataset_name", "task_name", "evaluator_name", "case_name", "test.case.name")
_RESULT_KEYS = ("assertions", "scores", "labels")
_LONGEST_NAME = 128
_LABEL = re.compile(r"\S{1,64}")
_REPEAT = re.compile(r" \[(\d{1,9})/\d+\]$")


def read(span: Span, found: Evaluation) -> None:
    get = span.attributes.get
    if span.origin.scope_name != SCOPE:
        if get(names.OPERATION) == "invoke_agent":
            found.evaluator = found.evaluator or JUDGE_AGENTS.get(text(get(names.AGENT_NAME)) or "")
    elif evaluator := text(get("evaluator_name")):
        found.evaluator = evaluator
    elif name := text(get("case_name")):
        found.case = _case(name, span)
        for kind in _RESULT_KEYS:
            found.scores += tuple(_score(*each, span) for each in json_mapping(get(kind)).items())
    elif "n_cases" in span.attributes or found.experiment:
        dataset, metadata = get("dataset_name"), get("metadata")
        found.experiment = Experiment(name=text(get("name")), dataset=_stated(dataset), metadata=_stated(metadata))


def read_source(source: Any, score: Score) -> None:
    score.evaluator, score.evaluator_settings = text(json_mapping(source).get("name")), jsontext.as_text(source)


def structure_of(attributes: Attributes) -> Attributes:
    """For `--no-content`: the names and verdicts, with no input, output, reason or evaluator's settings."""
    get = attributes.get
    kept: Attributes = {key: get(key) for key in _NAME_KEYS if 0 < len(text(get(key)) or "") <= _LONGEST_NAME}
    kept |= {key: get(key) for key in ("n_cases", "task_duration") if type(get(key)) in (int, float)}
    for key in filter(get, _RESULT_KEYS):
        kept[key] = jsontext.dumps({name: _bare(mapping(each)) for name, each in json_mapping(get(key)).items()})
    return kept


def _bare(result: dict[str, Any]) -> dict[str, Any]:
    value = result.get("value")
    is_plain = type(value) in (bool, int, float) or (type(value) is str and _LABEL.fullmatch(value))
    return {
        "value": value if is_plain else None,
        "source": {"name": text(json_mapping(result.get("source")).get("name"))},
    }


def _case(name: str, span: Span) -> Case:
    get = span.attributes.get
    source_name = text(get("test.case.name") or get("logfire.experiment.source_case_name"))
    repeat = None if source_name == name else _REPEAT.search(name)
    seconds = amount(get("task_duration"))
    return Case(
        name=name[: repeat.start()] if repeat else name,
        trial=int(repeat[1]) if repeat else 1,
        input=_stated(get("inputs")),
        expected_output=_stated(get("expected_output")),
        output=_stated(get("output")),
        duration_ms=None if seconds is None else seconds * 1000,
        experiment=Experiment(name=text(get("task_name"))),
    )


def _score(name: str, result: Any, span: Span) -> Score:
    get = mapping(result).get
    value, label = (None, get("value")) if type(get("value")) is str else (get("value"), None)
    score = results.score(name, span.end_ns, value, label, get("reason"))
    # Only an assertion decides a case, whatever a label says.
    score.passed = value if type(value) is bool else None
    read_source(get("source"), score)
    return score


def _stated(value: Any) -> str | None:
    """Logfire sends None as the JSON text for it."""
    return None if value == "null" else text(value)
