"""OpenInference's evaluations and annotations, which are the same thing under two names."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects.common import flattened
from turnscope_collector.dialects.evaluation import results
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.evaluation import Evaluation
from turnscope_schemas.attributes import SESSION_ID

_LISTS = [(scope, noun) for scope in ("", "trace.", "session.") for noun in ("evaluation", "annotation")]
KIND = "openinference.span.kind"
FIRST_KEYS = [f"{scope}{noun}s.0.{noun}.name" for scope, noun in _LISTS]


def read(span: Span, found: Evaluation) -> None:
    attributes = span.attributes
    if (text(attributes.get(KIND)) or "").upper() == "EVALUATOR":
        found.evaluator = span.name or "evaluator"
    for (scope, noun), first_key in zip(_LISTS, FIRST_KEYS, strict=True):
        for item in flattened.items(attributes, f"{scope}{noun}s.") if first_key in attributes else ():
            name, *result = [item.get(f"{noun}.{field}") for field in ("name", "score", "label", "explanation")]
            score = results.score(name, span.end_ns, *result)
            score.conversation_id = text(attributes.get(SESSION_ID))
            score.is_about_conversation = scope == "session."
            found.scores += (score,)
