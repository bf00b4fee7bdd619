"""The options of a receiver, which `turnscope` and `turnscope serve` both take."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from turnscope.cli import options
from turnscope.cli.options import option
from turnscope.locations import default_database
from turnscope_collector.receiver.settings import GRPC_PORT, HTTP_PORT, LOOPBACK, Settings

_PORT: dict[str, Any] = {"min": 0, "max": 65535, "metavar": "PORT"}


def _settings(
    db: options.Database = None,
    host: Annotated[str, option("--host", "The address to listen on.", metavar="HOST")] = LOOPBACK,
    http_port: Annotated[int, option("--http-port", "The port for OTLP over HTTP.", **_PORT)] = HTTP_PORT,
    grpc_port: Annotated[int, option("--grpc-port", "The port for OTLP over gRPC.", **_PORT)] = GRPC_PORT,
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
