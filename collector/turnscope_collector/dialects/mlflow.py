"""MLflow Tracing, which writes every attribute as JSON, strings too."""

from msgspec.structs import replace

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, values
from turnscope_collector.dialects.common import langchain
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.normalised.step import Kind, Step

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("LLM", "CHAT_MODEL"), Kind.LLM),
    **dict.fromkeys(("CHAIN", "WORKFLOW", "TASK", "UNKNOWN"), Kind.WRAPPER),
    "AGENT": Kind.AGENT,
    "TOOL": Kind.TOOL,
    "EMBEDDING": Kind.EMBEDDING,
    "RETRIEVER": Kind.RETRIEVAL,
}


def _read(span: Span) -> Step:
    attributes = {
        key: values.decoded(value) if type(value) is str and value.startswith('"') else value
        for key, value in span.attributes.items()
        if value != "null"
    }
    get = attributes.get
    kind = _KINDS.get(values.text(get(_TYPE)), Kind.OTHER)
    kind = langchain.corrected_kind(kind, span.name, values.json_mapping(get("metadata")))
    # The other events are a stream's chunks, which the outputs repeat.
    errors = [event for event in span.events if event.name == "exception"]
    step = general.read_function(replace(span, attributes=attributes, events=errors), kind, get(_INPUTS), get(_OUTPUTS))
    if kind is not Kind.TOOL:
        step.attributes = step.attributes or attributes
    return step


DIALECT = Dialect(
    name="mlflow",
    claims=lambda span: _TYPE in span.attributes,
    read=_read,
    advice=advice(
        "use the library's autolog(), or call set_inputs and set_outputs on spans of your own",
        'call set_attribute("session.id", id) on the outermost span',
    ),
    content_keys=(_INPUTS, _OUTPUTS, "mlflow.chat.messages", "mlflow.chat.tools", "mlflow.chunk.value"),
    session_id=general.session_id,
)
