"""Spring AI's observations. A chat client's span is the turn, and the advisors' spans within it are nothing."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.step import Kind, Step

_KIND = "spring.ai.kind"
_CLIENT = "spring.ai.chat.client."
_ARGUMENTS, _RESULT = "spring.ai.tool.call.arguments", "spring.ai.tool.call.result"
_QUERY, _DOCUMENTS = "db.vector.query.content", "db.vector.query.response.documents"


def _read(span: Span) -> Step:
    get = span.attributes.get
    match get(_KIND):
        case "chat_client":
            step = general.read_as(span, Kind.WRAPPER, get(_CLIENT + "user.text"))
            step.provider = None
            return step
        case "tool_call":
            return general.read_as(span, Kind.TOOL, get(_ARGUMENTS), get(_RESULT))
        case "vector_store" if get("db.operation.name") == "query":
            return general.read_as(span, Kind.RETRIEVAL, get(_QUERY), get(_DOCUMENTS))
    return standard.bare_step(span, Kind.OTHER)


DIALECT = Dialect(
    name="spring-ai",
    claims=lambda span: _KIND in span.attributes,
    read=_read,
    advice=advice(
        "add an ObservationFilter that puts the prompt in gen_ai.prompt and the reply in gen_ai.completion",
        "pass ChatMemory.CONVERSATION_ID as an advisor's parameter",
    ),
    content_keys=(_ARGUMENTS, _RESULT, _QUERY, _DOCUMENTS, _CLIENT + "user", _CLIENT + "system"),
    session_id=lambda attributes: text(attributes.get(_CLIENT + "conversation.id")),
)
