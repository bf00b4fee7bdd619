"""Starts a receiver, and stops it in the reverse order."""

import gc
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from starlette.routing import Route

from turnscope_collector.access.local import StoreReader
from turnscope_collector.access.ownership import Owner, Ownership
from turnscope_collector.receiver.grpc_server import GrpcServer
from turnscope_collector.receiver.http_server import HttpServer, application
from turnscope_collector.receiver.intake import Intake
from turnscope_collector.receiver.ports import listen, url_of
from turnscope_collector.receiver.settings import Settings
from turnscope_collector.store.rules import Rules
from turnscope_collector.store.store import Store
from turnscope_schemas.reader import Endpoints


class Receiver(NamedTuple):
    store: Store
    reader: StoreReader
    endpoints: Endpoints
    token: str


@contextmanager
def receiving(settings: Settings, prepare: Callable[[Store], None] | None = None) -> Iterator[Receiver]:
    """`prepare` runs before anyone is served. Leaving the block finishes the requests in flight."""
    # A request makes tens of thousands of containers and no cycles. Collecting every 700 took a sixth of the time.
    gc.set_threshold(50_000, 20, 20)
    with ExitStack() as stack:
        ownership = Ownership(settings.database)
        ownership.acquire()
        stack.callback(ownership.release)

        http_sockets = [stack.enter_context(each) for each in listen(settings.host, settings.http_port, "--http-port")]
        # gRPC binds its own sockets, and prints its own complaints when it cannot. So its port is tried first.
        grpc_sockets = [stack.enter_context(each) for each in listen(settings.host, settings.grpc_port, "--grpc-port")]
        http_port, grpc_port = http_sockets[0].getsockname()[1], grpc_sockets[0].getsockname()[1]
        addresses = [each.getsockname()[0] for each in grpc_sockets]
        endpoints = Endpoints(url_of(settings.host, http_port), url_of(settings.host, grpc_port))

        store = Store(ownership.database, Rules(conversation_attribute=settings.conversation_attribute))
        stack.callback(store.close)
        if prepare:
            prepare(store)
        for chore in _chores(store, settings):
            stack.enter_context(chore)
        intake, reader = Intake(store), StoreReader(store, endpoints)
        token = settings.token or secrets.token_urlsafe(32)

        for each in grpc_sockets:
            each.close()
        stack.callback(GrpcServer(intake, addresses, grpc_port).stop)
        ownership.announce(Owner(os.getpid(), *endpoints, token))
        stack.callback(
            HttpServer(application(intake, reader, token, _writing_routes(store, intake)), http_sockets).stop
        )
        stack.callback(ownership.withdraw)
        yield Receiver(store, reader, endpoints, token)


def _chores(store: Store, settings: Settings) -> Iterator[AbstractContextManager[object]]:
    # Shipping comes first: it turns on the outbox, which keeps retention from dropping what is not yet shipped.
    if settings.clickhouse:
        from turnscope_collector.clickhouse.shipping import shipping

        yield shipping(store, settings.clickhouse)
    if settings.retention or settings.max_size:
        from turnscope_collector.care.retention import keeping, parse_duration, parse_size

        older_than = parse_duration(settings.retention) if settings.retention else None
        yield keeping(store, older_than, parse_size(settings.max_size) if settings.max_size else None)


def _writing_routes(store: Store, intake: Intake) -> list[Route]:
    routes = []
    for name, more in (("import_routes", ()), ("care_routes", (intake.refusals,))):
        if find_spec(module := f"{__package__}.{name}"):
            routes += import_module(module).routes(store, *more)
    return routes
