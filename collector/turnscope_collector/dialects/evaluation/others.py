"""The forms that take a few lines each: Logfire's feedback, Strands evals and Braintrust."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects.evaluation import results
from turnscope_collector.dialects.values import json_mapping, text
from turnscope_collector.normalised.evaluation import Case, Evaluation
from turnscope_schemas.attributes import EVALUATION_NAME

LOGFIRE_NAME = "logfire.feedback.name"
STRANDS_CASE = "gen_ai.evaluation.case.name"
BRAINTRUST_SCORES = "braintrust.scores"


def read_logfire(span: Span, found: Evaluation) -> None:
    """The name is also the key of the attribute that holds the value."""
    get = span.attributes.get
    if name := text(get(LOGFIRE_NAME)):
        found.scores += (results.score(name, span.start_ns, get(name), comment=get("logfire.feedback.comment")),)
        found.is_feedback = True


def read_strands(span: Span, found: Evaluation) -> None:
    """Each case is a trace, and nothing says which experiment it is part of."""
    get = span.attributes.get
    if name := text(get(STRANDS_CASE)):
        found.evaluator = found.evaluator or text(get(EVALUATION_NAME))
        if span.name.startswith("execute_case"):
            found.case = Case(name=name)


def read_braintrust(span: Span, found: Evaluation) -> None:
    get = span.attributes.get
    for name, value in json_mapping(get(BRAINTRUST_SCORES)).items():
        if value is not None:
            found.scores += (results.score(name, span.end_ns, value),)
    if found.scores and json_mapping(get("braintrust.span_attributes")).get("type") == "score":
        found.evaluator = span.name
