"""LangSmith's OpenTelemetry export, of LangChain's runs and of functions marked `@traceable`."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, values
from turnscope_collector.dialects.common import flattened, langchain
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.step import Kind, Step

_KIND, _METADATA = "langsmith.span.kind", "langsmith.metadata."
_KINDS = {
    "llm": Kind.LLM,
    "tool": Kind.TOOL,
    "chain": Kind.WRAPPER,
    "embedding": Kind.EMBEDDING,
    "retriever": Kind.RETRIEVAL,
}


def _read(span: Span) -> Step:
    get = span.attributes.get
    metadata = flattened.members(span.attributes, _METADATA)
    kind = langchain.corrected_kind(_KINDS.get((text(get(_KIND)) or "").lower(), Kind.OTHER), span.name, metadata)
    step = general.read_function(span, kind, get("gen_ai.prompt"), get("gen_ai.completion"))
    # gen_ai.system is only a guess from the model's name, or "langchain".
    step.provider = text(metadata.get("ls_provider")) or (None if step.provider == "langchain" else step.provider)
    if step.finish_reason:
        step.finish_reason = text(next(iter(values.listed(values.structure(step.finish_reason))), None))
    return step


DIALECT = Dialect(
    name="langsmith",
    claims=lambda span: _KIND in span.attributes and span.origin.scope_name.startswith("langsmith"),
    read=_read,
    advice=advice(
        "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS", "put thread_id in the outermost run's metadata"
    ),
    session_id=lambda attributes: values.session_id(attributes, _METADATA),
)
