"""Binds the ports by hand, so that failing to is one clear line."""

import errno
import socket

from turnscope_collector.receiver.settings import LOOPBACK
from turnscope_schemas.errors import StartupError

_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def addresses_of(host: str) -> list[str]:
    if host == LOOPBACK:
        return ["127.0.0.1", "::1"]
    try:
        found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise _not_local_error(host) from None
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def listen(addresses: list[str], port: int, flag: str) -> list[socket.socket]:
    """Listen on one port at each address."""
    sockets: list[socket.socket] = []
    try:
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            try:
                sockets.append(socket.create_server((address, port), family=family, dualstack_ipv6=address == "::"))
            except OSError as error:
                # Many containers have no IPv6.
                if not (sockets and error.errno in _NO_SUCH_ADDRESS):
                    raise
            port = sockets[0].getsockname()[1]
            # Or a reply's body would wait 40 ms for its headers to be acknowledged.
            sockets[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except (OSError, ValueError) as error:
        for each in sockets:
            each.close()
        raise _bind_error(error, address, port, flag) from None
    return sockets


def url_of(host: str, port: int, *, is_secure: bool = False) -> str:
    """Where a program on this machine reaches the port."""
    return f"{'https' if is_secure else 'http'}://{host_and_port(_LOOPBACK_FOR_WILDCARD.get(host, host), port)}"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_in_use(port: int, flag: str) -> StartupError:
    return StartupError(f"port {port} is in use; choose another with {flag}")


def _bind_error(error: Exception, host: str, port: int, flag: str) -> StartupError:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return port_in_use(port, flag)
    if code == errno.EACCES:
        return StartupError(f"this user may not listen on port {port}; choose another with {flag}")
    return _not_local_error(host)


def _not_local_error(host: str) -> StartupError:
    return StartupError(f"{host} is not an address of this machine; choose another with --host")
