"""What turnscope adds to an evaluation result to make it a person's mark."""

from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.values import listed, text
from turnscope_collector.normalised.evaluation import MARK, Score
from turnscope_schemas import attributes as names


def read_mark(attributes: Attributes, score: Score) -> None:
    if scope := attributes.get(names.MARK_SCOPE):
        score.source, score.is_about_conversation = MARK, scope == "conversation"
        score.passed = {"good": True, "bad": False}.get(score.label or "")
        score.tags = tuple(filter(None, map(text, listed(attributes.get(names.MARK_TAGS)))))
        score.expected_output = text(attributes.get(names.MARK_EXPECTED))
