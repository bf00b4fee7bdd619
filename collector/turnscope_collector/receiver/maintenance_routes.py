"""The routes through which the maintenance commands reach a running receiver."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from turnscope_collector.decode.body import JSON
from turnscope_collector.receiver.otlp_http import read_body
from turnscope_collector.store.maintenance.runner import TaskRunner
from turnscope_collector.store.maintenance.tasks import TASKS, Task
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import InvalidInputError


def routes(
    store: Store, refusals: Callable[[], dict[str, int]], delete_shipped: Callable[[str], object] | None = None
) -> list[Route]:
    task_runner = TaskRunner(store, refusals, delete_shipped)
    return [Route(kind.route(), partial(_answer, task_runner, kind), methods=["POST"]) for kind in TASKS]


async def _answer(task_runner: TaskRunner, kind: type[Task[Any]], request: Request) -> Response:
    try:
        task = msgspec.json.decode(await read_body(request), type=kind)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the body is not a {kind.name} request: {error}") from None
    return Response(msgspec.json.encode(await run_in_threadpool(task_runner.perform, task)), media_type=JSON)
