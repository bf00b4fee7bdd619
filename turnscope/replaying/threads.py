"""Hands a context variable on to threads, which Python starts with an empty context."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import Any
from unittest.mock import patch


def carried_into_threads(variable: ContextVar[Any]) -> Iterator[AbstractContextManager[Any]]:
    """Patches that do nothing where the variable is None."""
    start, submit = Thread.start, ThreadPoolExecutor.submit

    def call_with(value: object, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        token = variable.set(value)
        try:
            return function(*arguments, **options)
        finally:
            variable.reset(token)

    def start_carrying(thread: Thread) -> None:
        if value := variable.get():
            vars(thread)["run"] = partial(call_with, value, thread.run)
        start(thread)

    def submit_carrying(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        if not (value := variable.get()):
            return submit(pool, job, *arguments, **options)
        # A worker that this starts goes on to others' jobs, so only the job gets the value.
        return call_with(None, submit, pool, partial(call_with, value, job), *arguments, **options)

    yield patch.object(Thread, "start", start_carrying)
    yield patch.object(ThreadPoolExecutor, "submit", submit_carrying)
