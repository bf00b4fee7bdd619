"""What a receiver can be told. Light to import, because the command line shows these defaults."""

from dataclasses import dataclass, field
from pathlib import Path

LOOPBACK = "localhost"
HTTP_PORT = 4318
GRPC_PORT = 4317


@dataclass(frozen=True)
class Settings:
    database: Path
    host: str = LOOPBACK
    """`localhost` is the loopback address of both IPv4 and IPv6."""
    http_port: int = HTTP_PORT
    """0 is any free port."""
    grpc_port: int = GRPC_PORT
    token: str | None = field(default=None, repr=False)
    """Admits readers to `/api/`. One is generated if this is blank."""
