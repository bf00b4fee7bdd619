"""Starts a receiver, and stops it in the reverse order."""

import gc
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.access.local import StoreReader
from turnscope_collector.access.ownership import Owner, Ownership
from turnscope_collector.privacy import last_used
from turnscope_collector.receiver import api, import_routes, maintenance_routes
from turnscope_collector.receiver.auth import Auth
from turnscope_collector.receiver.export_service import ExportService
from turnscope_collector.receiver.file_watch import watching_files
from turnscope_collector.receiver.grpc_server import GrpcServer
from turnscope_collector.receiver.http_app import HttpApp
from turnscope_collector.receiver.http_server import HttpServer
from turnscope_collector.receiver.ports import addresses_of, listen, url_of
from turnscope_collector.receiver.settings import Settings
from turnscope_collector.receiver.tls import Tls
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import UnavailableError
from turnscope_schemas.reader import Endpoints

_EXPORT_THREADS = 32
_QUERY_THREADS = 8

_BackgroundJob = Callable[[Store], AbstractContextManager[object]]


class Receiver(NamedTuple):
    store: Store
    reader: StoreReader
    endpoints: Endpoints
    token: str


@contextmanager
def receiving(settings: Settings, prepare: Callable[[Store], None] | None = None) -> Iterator[Receiver]:
    """`prepare` runs before anyone is served. Leaving the block finishes the requests in flight."""
    addresses = addresses_of(settings.host)
    auth = Auth(settings, addresses)
    tls = Tls.checked(settings.tls_cert, settings.tls_key)
    jobs = list(_background_jobs(settings))
    # A request makes tens of thousands of containers and no cycles. Collecting every 700 took a sixth of the time.
    gc.set_threshold(50_000, 20, 20)
    # Arrow's own allocator holds on to 35 MB that it has finished with.
    pa.set_memory_pool(pa.system_memory_pool())
    with ExitStack() as stack:
        ownership = Ownership(settings.database)
        ownership.acquire()
        stack.callback(ownership.release)

        http_sockets = [stack.enter_context(each) for each in listen(addresses, settings.http_port, "--http-port")]
        # gRPC binds its own sockets, and prints its own complaints when it cannot. So its port is tried first.
        grpc_sockets = [stack.enter_context(each) for each in listen(addresses, settings.grpc_port, "--grpc-port")]
        http_port, grpc_port = http_sockets[0].getsockname()[1], grpc_sockets[0].getsockname()[1]
        addresses = [each.getsockname()[0] for each in grpc_sockets]
        http_url, grpc_url = (url_of(settings.host, port, is_secure=bool(tls)) for port in (http_port, grpc_port))

        rules = Rules(conversation_attribute=settings.conversation_attribute)
        store = stack.enter_context(closing(Store(ownership.database, rules)))
        store.rules = settings.privacy.added_to(store.rules)
        warning = last_used.missing_options_warning(store, settings.privacy)
        endpoints = Endpoints(http_url, grpc_url, (warning,) if warning else ())
        if prepare:
            prepare(store)
        stack.enter_context(watching_files(store))
        for job in jobs:
            stack.enter_context(job(store))
        service, reader = ExportService(store, auth), StoreReader(store, endpoints)
        app = _http_app(stack, store, service, reader, settings)

        for each in grpc_sockets:
            each.close()
        stack.callback(GrpcServer(service, addresses, grpc_port, tls).stop)
        # Only now, so that a start that fails does not use up the warning. A full disk must not stop the receiver.
        with suppress(UnavailableError):
            last_used.remember(store, settings.privacy)
        ownership.announce(Owner(os.getpid(), http_url, grpc_url, auth.token, tls.fingerprint() if tls else None))
        stack.callback(HttpServer(app, http_sockets, tls).stop)
        stack.callback(ownership.withdraw)
        yield Receiver(store, reader, endpoints, auth.token)


def _http_app(
    stack: ExitStack, store: Store, service: ExportService, reader: StoreReader, settings: Settings
) -> HttpApp:
    export_threads = stack.enter_context(ThreadPoolExecutor(_EXPORT_THREADS, "turnscope-export"))
    query_threads = stack.enter_context(ThreadPoolExecutor(_QUERY_THREADS, "turnscope-query"))
    api_routes = [
        *api.routes(reader, store.path.parent, query_threads, settings.query_timeout),
        *import_routes.routes(store),
        *maintenance_routes.routes(store, service.refusals.counts, _delete_shipped(settings.clickhouse)),
    ]
    return HttpApp(service, export_threads, api_routes)


def _delete_shipped(url: str | None) -> Callable[[str], object] | None:
    """A delete must reach the turns that retention has already left to the cluster alone."""
    if not url:
        return None
    from turnscope_collector.clickhouse.maintenance import delete_conversation

    return partial(delete_conversation, url)


def _background_jobs(settings: Settings) -> Iterator[_BackgroundJob]:
    # Shipping comes first: it turns on the outbox, which keeps retention from dropping what is not yet shipped.
    if url := settings.clickhouse:
        from turnscope_collector.clickhouse.shipping import shipping

        yield lambda store: shipping(store, url)
    if settings.retention or settings.max_size:
        from turnscope_collector.store.maintenance.retention import enforcing_limits
        from turnscope_schemas.quantities import parse_duration, parse_size

        older_than = parse_duration(settings.retention) if settings.retention else None
        max_bytes = parse_size(settings.max_size) if settings.max_size else None
        yield partial(enforcing_limits, older_than=older_than, max_bytes=max_bytes)
