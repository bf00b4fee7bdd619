"""The options of a receiver, which `turnscope` and `turnscope serve` both take."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from turnscope.cli import options
from turnscope.cli.options import option
from turnscope.locations import default_database
from turnscope_collector.receiver.settings import GRPC_PORT, HTTP_PORT, LOOPBACK, QUERY_TIMEOUT, Settings

_PORT: dict[str, Any] = {"min": 0, "max": 65535, "metavar": "PORT"}
_FILE: dict[str, Any] = {"readable": False, "metavar": "FILE"}


def _settings(
    db: options.Database = None,
    host: Annotated[str, option("--host", "The address to listen on.", metavar="HOST")] = LOOPBACK,
    http_port: Annotated[int, option("--http-port", "The port for OTLP over HTTP.", **_PORT)] = HTTP_PORT,
    grpc_port: Annotated[int, option("--grpc-port", "The port for OTLP over gRPC.", **_PORT)] = GRPC_PORT,
    ingest_token: Annotated[
        str | None, option("--ingest-token", "Senders must bear this token. It cannot read.", metavar="TOKEN")
    ] = None,
    allow_anonymous_ingest: Annotated[
        bool, option("--allow-anonymous-ingest", "Let anyone who can reach --host send, with no token.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None, option("--allow-origin", "Let web pages at this origin send. Repeatable.", metavar="ORIGIN")
    ] = None,
    tls_cert: Annotated[
        Path | None, option("--tls-cert", "Serve both ports over TLS, with this PEM certificate.", **_FILE)
    ] = None,
    tls_key: Annotated[Path | None, option("--tls-key", "The certificate's private key.", **_FILE)] = None,
    query_timeout: Annotated[
        int, option("--query-timeout", "Stop a query from another process after this long.", min=1, metavar="SECONDS")
    ] = QUERY_TIMEOUT,
    redact: options.Redact = None,
    redact_secrets: options.RedactSecrets = False,
    no_content: options.NoContent = False,
    conversation_attribute: Annotated[
        str | None,
        option(
            "--conversation-attribute",
            "Your application's own attribute for a conversation id. The database remembers it.",
            metavar="KEY",
        ),
    ] = None,
    retention: Annotated[
        str | None, option("--retention", "Drop what is older than this, such as 30d.", metavar="AGE")
    ] = None,
    max_size: Annotated[
        str | None, option("--max-size", "Drop the oldest data to stay under this, such as 2GB.", metavar="SIZE")
    ] = None,
    clickhouse: Annotated[
        str | None, option("--clickhouse", "Also ship everything to this ClickHouse database.", metavar="URL")
    ] = None,
) -> Settings:
    return Settings(
        db or default_database(),
        host,
        http_port,
        grpc_port,
        options.token(),
        ingest_token=ingest_token,
        allow_anonymous_ingest=allow_anonymous_ingest,
        allowed_origins=allow_origin or (),
        tls_cert=tls_cert,
        tls_key=tls_key,
        query_timeout=query_timeout,
        privacy=options.privacy(redact, redact_secrets, no_content),
        conversation_attribute=conversation_attribute,
        retention=retention,
        max_size=max_size,
        clickhouse=clickhouse,
    )


def with_receiver_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options above in place of the command's parameter `settings`."""
    shared = inspect.signature(_settings).parameters
    own = {name: each for name, each in inspect.signature(command).parameters.items() if name != "settings"}

    @wraps(command)
    def run(**given: Any) -> None:
        command(settings=_settings(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own.values(), *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
