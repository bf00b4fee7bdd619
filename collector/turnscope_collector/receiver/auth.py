"""Who may send and who may read, over either transport."""

import base64
import hmac
import ipaddress
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from turnscope_collector.receiver.failures import ForbiddenError, UnauthorizedError
from turnscope_collector.receiver.settings import Settings
from turnscope_schemas.errors import StartupError

ANY_ORIGIN = "*"

# No public name server answers for these, so no web site can point one at this machine. Containers reach their host as
# host.docker.internal and the like.
_LOCAL_DOMAINS = ("localhost", "internal")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Auth:
    def __init__(self, settings: Settings, addresses: Iterable[str]) -> None:
        """`addresses` are those that the host's name stands for. Raises if the settings are unsafe or unusable."""
        self.token = _checked_token(settings.token, "TURNSCOPE_TOKEN") or secrets.token_urlsafe(32)
        self.origins = [_normalised_origin(each) for each in settings.allowed_origins]
        self._ingest_token = _checked_token(settings.ingest_token, "--ingest-token")
        self.needs_ingest_token = bool(self._ingest_token)
        self._own_name = settings.host.lower()
        is_loopback = all(ipaddress.ip_address(address).is_loopback for address in addresses)
        self._accepts_any_host = bool(self._ingest_token) or not is_loopback
        if self._ingest_token == self.token:
            raise StartupError("--ingest-token must differ from TURNSCOPE_TOKEN, or every sender could read everything")
        if not (is_loopback or self._ingest_token or settings.allow_anonymous_ingest):
            raise StartupError(
                f"other machines can reach {settings.host}, so set --ingest-token (or TURNSCOPE_INGEST_TOKEN), "
                "or let anyone send with --allow-anonymous-ingest"
            )

    def check_sender(self, authorization: str) -> None:
        if self._ingest_token and not any(
            _has_bearer_token(authorization, token) or _has_password(authorization, token)
            for token in (self._ingest_token, self.token)
        ):
            raise UnauthorizedError(
                "this receiver needs its ingest token: set OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN, "
                "or give it as the password of Basic credentials"
            )

    def check_reader(self, authorization: str) -> None:
        if not _has_bearer_token(authorization, self.token):
            raise UnauthorizedError(
                "send `Authorization: Bearer TOKEN`, with the token from TURNSCOPE_TOKEN or the database's .owner file"
            )

    def check_origin(self, origin: str | None, *, is_export: bool) -> None:
        """Browsers send `Origin` with every request that could write, or whose reply the page could read."""
        if origin is None:
            return
        if not is_export:
            raise ForbiddenError("a web page can only send telemetry here")
        if origin not in self.origins and ANY_ORIGIN not in self.origins:
            raise ForbiddenError(f"a web page at {origin[:200]} may not send here; admit it with --allow-origin")

    def check_host(self, host: str | None) -> None:
        """Stops DNS rebinding: a web site that points its own name at this machine would pass as the same origin."""
        if not (self._accepts_any_host or host is None or self._is_local(host)):
            raise ForbiddenError(
                f"the Host {host[:200]} is not a local name; use localhost, or set --ingest-token to allow any name"
            )

    def _is_local(self, host: str) -> bool:
        try:
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
            if name != self._own_name and name.rpartition(".")[2] not in _LOCAL_DOMAINS:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def _has_bearer_token(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.strip().partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())


def _has_password(authorization: str, token: str) -> bool:
    """Basic credentials, with any user name. Langfuse's SDKs send their secret key as the password."""
    scheme, _, given = authorization.strip().partition(" ")
    try:
        password = base64.b64decode(given).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and hmac.compare_digest(password, token.encode())


def _checked_token(token: str | None, name: str) -> str | None:
    if token is None:
        return None
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise StartupError(f"{name} must be printable ASCII, and not blank")
    return token


def _normalised_origin(given: str) -> str:
    """As a browser spells it."""
    origin = given.strip().lower().rstrip("/")
    scheme, _, address = origin.partition("://")
    if origin != ANY_ORIGIN and not (scheme and address and not set(address) & set("/?#*, ")):
        raise StartupError(f"--allow-origin takes an origin such as http://localhost:3000, not {given}")
    return origin.removesuffix(_DEFAULT_PORTS.get(scheme, ""))
