"""What a receiver can be told. Light to import, because the command line shows these defaults."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from turnscope_collector.privacy.options import NO_PRIVACY, Privacy

LOOPBACK = "localhost"
HTTP_PORT = 4318
GRPC_PORT = 4317
QUERY_TIMEOUT = 30


@dataclass(frozen=True)
class Settings:
    """As the user typed them. They are checked when the receiver starts."""

    database: Path
    host: str = LOOPBACK
    """`localhost` is the loopback address of both IPv4 and IPv6."""
    http_port: int = HTTP_PORT
    """0 is any free port."""
    grpc_port: int = GRPC_PORT
    token: str | None = field(default=None, repr=False)
    """Lets readers use `/api/`. One is generated if this is blank."""
    ingest_token: str | None = field(default=None, repr=False)
    """Lets senders export, and nothing else."""
    allow_anonymous_ingest: bool = False
    allowed_origins: Sequence[str] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    query_timeout: float = QUERY_TIMEOUT
    """In seconds."""
    privacy: Privacy = NO_PRIVACY
    conversation_attribute: str | None = None
    retention: str | None = None
    max_size: str | None = None
    clickhouse: str | None = field(default=None, repr=False)
