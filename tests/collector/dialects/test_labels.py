import json

import pytest

from tests.support.otlp import Trace, spans_request
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects.labels import Labels, read_labels


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([{"user.id": 42, "deployment.environment": "prod", "service.version": "1.2"}], ("42", "prod", "1.2")),
        ([{"enduser.id": "b", "user.id": "a"}], ("a", None, None)),
        ([{"gen_ai.agent.version": "v2"}, {"service.version": "1.2"}], (None, None, "v2")),
        ([{"ai.telemetry.metadata.userId": "ada", "langfuse.environment": "test"}], ("ada", "test", None)),
        ([{"metadata": json.dumps({"user_id": "ada", "env": "dev", "version": 3})}], ("ada", "dev", "3")),
        ([{"order.user_id": "guess"}, {"user.id": "ada"}], ("ada", None, None)),
        ([{"user.id": "", "user_id": ["a"], "metadata": "{", "browser_id": "x"}], (None, None, None)),
        ([{"telemetry.sdk.version": "1.46", "os.version": "6", "logfire.version": "6"}], (None, None, None)),
        ([{"service.version": "v22.1.0", "process.runtime.version": "22.1.0"}], (None, None, None)),
    ],
)
def test_labels_come_from_the_nearest_standard_name_else_a_usual_one(places, expected):
    assert read_labels(places) == Labels(*expected)


def test_a_turn_is_labelled_by_its_spans_and_its_resource_but_not_by_a_sub_agent(db):
    trace = Trace()
    trace.span("request", at=(0, 20), attributes={"user.id": "ada"})
    trace.agent("first", "request", conversation="c")
    trace.agent("helper", "first", at=(1, 2), more={"gen_ai.agent.version": "helper's"})
    trace.agent("second", "request", at=(11, 19), conversation="c")
    trace.chat("call", "second", at=(12, 13), more={"gen_ai.agent.version": "v2"})
    resource = {"deployment.environment.name": "prod", "service.version": "v1"}
    db.store.add(decode_protobuf(spans_request(trace.spans, resource=resource), "traces"))

    labels = "SELECT user_id, environment, version FROM"
    assert db.tuples(f"{labels} turns ORDER BY turn_index") == [("ada", "prod", "v1"), ("ada", "prod", "v2")]
    assert db.tuples(f"{labels} conversations") == [("ada", "prod", "v2")]
    assert json.loads(db.value("SELECT DISTINCT resource FROM turns")) == {"service.name": "tests", **resource}
