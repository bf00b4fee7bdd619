"""Builds scores and experiments by hand."""

from tests.support.cases import input_files
from tests.support.otlp import Trace, assistant, nanoseconds, pairs, user
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch

RESULT = "gen_ai.evaluation.result"


def result(name, value=None, label=None, **more):
    given = {"name": name, "score.value": value, "score.label": label}
    return {f"gen_ai.evaluation.{key}": each for key, each in given.items() if each is not None} | more


def add_result(span, name, value=None, **more):
    span.events.add(name=RESULT, time_unix_nano=span.end_time_unix_nano, attributes=pairs(result(name, value, **more)))


def untraced(attributes, at=20):
    record = Trace().log("none", at, attributes=attributes, event_name=RESULT)
    record.trace_id = record.span_id = b""
    record.time_unix_nano = nanoseconds(at)
    return record


def trial(experiment, case, scores=(), number=1, at=0, error=None, answer="an answer", replays=None):
    """The spans of one run of one case, in a trace of its own."""
    label = f"{experiment}/{case}/{number}/{at}"
    trace = Trace(label)
    attributes = {
        "turnscope.experiment.id": f"{experiment}-at-{at}",
        "turnscope.experiment.name": experiment,
        "turnscope.experiment.dataset": "questions",
        "turnscope.case.name": case,
        "turnscope.case.trial": number,
        "turnscope.case.output": answer,
        **({"turnscope.case.replayed_turn_id": replays} if replays else {}),
    }
    span = trace.span("case", at=(at, at + 5), attributes=attributes, error=error)
    for name, value in dict(scores).items():
        add_result(span, name, value)
    trace.agent("agent", "case", (at, at + 2), call=label, conversation=label)
    trace.chat("chat", "agent", (at, at + 1), [user(case)], assistant(answer), (10, 5))
    return trace.spans


def recorded_batches(name):
    return [decode_protobuf(file.read_bytes(), file.name.split(".")[1]) for file in input_files(f"scores/{name}")]


def add_recorded(db, *names):
    db.store.add(Batch.joined(batch for name in names for batch in recorded_batches(name)))
