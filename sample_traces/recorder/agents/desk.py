"""The help desk's tools and visitors, for every Python framework."""

import asyncio
import json
import os

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = "gpt-4o-mini"
LIBRARIAN, FINES = "You staff a library's help desk.", "You answer questions about fines."


def find_book(title: str) -> str:
    """Say where a book is."""
    return f"{title} is on shelf {len(title)}"


def renew_loan(loan: str, weeks: int) -> str:
    """Extend a loan."""
    if loan == "L-9":
        raise ValueError("another reader has reserved it")
    return f"{loan} renewed"


def look_up_fine(card: str) -> str:
    """Say what a card owes."""
    return "2.50 EUR"


def tracer_provider():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def serve(ask):
    """Awaits `ask(conversation, prompt)` for each turn of the script, one of which fails."""

    async def visits():
        for conversation, prompts in json.loads(os.environ["PROMPTS"]).items():
            for prompt in prompts:
                try:
                    await ask(conversation, prompt)
                except Exception as error:
                    if "out to lunch" not in str(error):
                        raise

    asyncio.run(visits())
