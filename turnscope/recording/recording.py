"""The turns of one test."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from opentelemetry.sdk.trace import ReadableSpan

from turnscope.client import Client
from turnscope.recording.capture import SharedPatches, Telemetry, listening
from turnscope.recording.temporary import TemporaryReader
from turnscope_reader.exports.lines import load_lines


class Recording(Client):
    """A client that reads what the test has finished so far."""

    def transcript(self) -> str:
        """Every conversation, as `turnscope show` prints it."""
        ids = self.sql("SELECT conversation_id FROM conversations ORDER BY started_at")[0].to_pylist()
        transcripts = (load_lines(self._reader, each, None, is_whole=False) for each in ids)
        return "\n\n".join("\n".join(line.plain for line in lines) for lines in transcripts)


class _Listener(Telemetry):
    """Keeps everything, and lets the application's exporters have it too."""

    def on_span(self, span: ReadableSpan) -> bool:
        self.spans.append(span)
        return False

    def on_log(self, log: Any) -> bool:
        self.logs.append(log)
        return False


@contextmanager
def recording() -> Iterator[Recording]:
    kept = _Listener()
    with listening(kept), PYDANTIC_AI_INSTRUMENTED, closing(TemporaryReader(kept.take)) as reader:
        yield Recording(reader)


def _instrument_pydantic_ai() -> Iterator[AbstractContextManager[Any]]:
    if find_spec("pydantic_ai"):
        from pydantic_ai import Agent

        # `Agent.instrument_all()` sets this, and has no counterpart that reads it.
        if not Agent._instrument_default:
            yield patch.object(Agent, "_instrument_default", True)


PYDANTIC_AI_INSTRUMENTED = SharedPatches(_instrument_pydantic_ai)
