"""Weave's Conversation API, which follows the conventions. It has no call id, so only ancestry marks a sub-agent."""

from turnscope_collector.dialects import standard
from turnscope_collector.dialects.dialect import Dialect, advice

DIALECT = Dialect(
    name="weave",
    claims=lambda span: span.origin.scope_name.startswith("weave."),
    read=standard.read,
    is_verbatim=True,
    advice=advice("create the Conversation with include_content=True", "start each turn from a Conversation"),
)

OWN_DIALECT = DIALECT._replace(name="turnscope", claims=lambda span: span.origin.scope_name == "turnscope")
"""turnscope's exporter has the same API, and so the same settings to advise."""
