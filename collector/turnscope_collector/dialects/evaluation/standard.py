"""The GenAI conventions' evaluation results, and turnscope's own attributes for an experiment."""

from turnscope_collector.decode.records import Attributes, Log, Span
from turnscope_collector.dialects.common.events import EVENT_NAME
from turnscope_collector.dialects.evaluation import pydantic_evals, results
from turnscope_collector.dialects.evaluation.marks import read_mark
from turnscope_collector.dialects.values import count, mapping, text
from turnscope_collector.normalised.evaluation import Case, Evaluation, Experiment, Score
from turnscope_schemas import attributes as names

_RESULT_KEYS = (names.EVALUATION_VALUE, names.EVALUATION_LABEL)


def is_result(log: Log) -> bool:
    return names.EVALUATION_EVENT in (log.event_name, log.attributes.get(EVENT_NAME))


def read_log(log: Log) -> Score:
    score = _score(mapping(log.body) | log.attributes, log.time_ns or log.observed_ns)
    read_mark(log.attributes, score)
    return score


def read(span: Span, found: Evaluation) -> None:
    attributes = span.attributes
    for event in span.events:
        if event.name == names.EVALUATION_EVENT:
            found.scores += (_score(event.attributes, event.time_ns or span.end_ns),)
    if names.EVALUATION_NAME in attributes and any(key in attributes for key in _RESULT_KEYS):
        # A span's own `error.type` is about its work, and not about its score.
        found.scores += (_score(attributes | {names.ERROR_TYPE: None}, span.end_ns),)
    operation = attributes.get(names.OPERATION)
    if operation in ("evaluation", "evaluate"):
        found.evaluator = text(attributes.get(names.EVALUATION_NAME)) or span.name
    if name := text(attributes.get(names.CASE_NAME)):
        found.case = _case(name, attributes)
    elif operation == "experiment":
        found.experiment = _experiment(attributes)


def _score(attributes: Attributes, time_ns: int) -> Score:
    get = attributes.get
    value, label = map(get, _RESULT_KEYS)
    score = results.score(get(names.EVALUATION_NAME), time_ns, value, label, get(names.EVALUATION_EXPLANATION))
    if (passed := results.boolean(get("gen_ai.evaluation.test_pass"))) is not None:
        score.passed = passed
    if error := text(get(names.ERROR_TYPE)):
        explained = score.comment or error
        score.error, score.comment = explained if error in explained else f"{error}: {explained}", None
    score.evaluator = score.name
    if source := get(pydantic_evals.SOURCE):
        pydantic_evals.read_source(source, score)
    score.response_id = text(get(names.RESPONSE_ID))
    score.turn_id = text(get(names.AGENT_CALL_ID))
    score.conversation_id = text(get(names.CONVERSATION_ID) or get(names.SESSION_ID))
    return score


def _case(name: str, attributes: Attributes) -> Case:
    get = attributes.get
    return Case(
        name=name,
        trial=count(get(names.CASE_TRIAL)) or 1,
        input=text(get(names.CASE_INPUT)),
        expected_output=text(get(names.CASE_EXPECTED_OUTPUT)),
        output=text(get(names.CASE_OUTPUT)),
        replayed_turn_id=text(get(names.CASE_REPLAYED_TURN_ID)),
        forked_from=text(get(names.CASE_FORKED_FROM)),
        forked_at_turn_id=text(get(names.CASE_FORKED_AT_TURN_ID)),
        outcome=text(get(names.CASE_OUTCOME)),
        experiment=_experiment(attributes),
    )


def _experiment(attributes: Attributes) -> Experiment:
    get = attributes.get
    return Experiment(
        experiment_id=text(get(names.EXPERIMENT_ID)),
        name=text(get(names.EXPERIMENT_NAME)),
        dataset=text(get(names.EXPERIMENT_DATASET)),
    )
