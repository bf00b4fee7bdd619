"""An empty list says what to do next."""

from textwrap import fill

from rich.console import Console
from rich.text import Text

from turnscope_reader.queries.lookups import Counts
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.reader import Endpoints
from turnscope_viewer.rendering.code import highlighted

_EXAMPLE = """\
import turnscope
from pydantic_ai import Agent

turnscope.configure(endpoint={url!r})
Agent.instrument_all()
Agent('test', name='greeter').run_sync('Hello')"""
_ASSISTANTS = Text.assemble(
    ("Your Claude Code, Codex or Gemini CLI sessions: ", "muted"), ("turnscope --watch", "tool")
)


def example(endpoints: Endpoints) -> str:
    """A whole program, which needs no API key."""
    return _EXAMPLE.format(url=endpoints.http_url)


def nothing_here(mismatch: str | None, counts: Counts | None, endpoints: Endpoints | None, console: Console) -> Text:
    """`mismatch` says that nothing passes the filter, if there is one."""
    if counts is None:
        return Text()
    if mismatch and counts.conversations:
        return Text.assemble(label(mismatch, "heading"), "\n\n", ("esc", "key"), " clears the filter")
    samples = Text.assemble(("o", "key"), " opens sample conversations")
    if counts.notes:
        notes = [Text.assemble((f"{fill(what)}\n", "heading"), f"{fill(advice)}\n\n") for what, advice in counts.notes]
        return Text.assemble(*notes, ("4", "key"), " opens SQL, where FROM spans lists what arrived\n", samples)
    if endpoints is None:
        return Text.assemble(
            ("This database is empty, and no receiver is running.\n\n", "heading"),
            *("Start one with ", ("turnscope serve", "tool"), ".\n\n", _ASSISTANTS, "\n\n", samples),
        )
    return Text.assemble(
        ("Waiting for an agent. Point its OpenTelemetry exporter here:\n", "heading"),
        label(f"OTEL_EXPORTER_OTLP_ENDPOINT={endpoints.http_url}", "tool"),
        "\n",
        label(f"or, for gRPC, {endpoints.grpc_url}", "muted"),
        ("\n\nFor example with Pydantic AI, which needs no API key for this:\n", "muted"),
        highlighted(example(endpoints), "python", console),
        *("\n\n", _ASSISTANTS, "\n\n", samples, "    ", ("y", "key"), " copies the example"),
    )
