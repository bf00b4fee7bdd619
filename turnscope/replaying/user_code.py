"""Loads and calls what the user names: an agent, a factory of dependencies, a check."""

import asyncio
import contextvars
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.text import one_line


def imported(reference: str) -> Any:
    """The object that `module:name` or `folder/file.py:name` stands for, seen from the current folder."""
    module_name, _, name = reference.strip().rpartition(":")
    if not (module_name and name):
        raise InvalidInputError(f"{reference} is not of the form MODULE:NAME, such as app:agent")
    folders = [Path.cwd()]
    if module_name.endswith(".py"):
        file = Path(module_name).resolve()
        folders, module_name = [*folders, file.parent], file.stem
    sys.path[:0] = [str(folder) for folder in reversed(folders)]
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        is_extra = isinstance(error, ModuleNotFoundError) and error.name == "pydantic_ai"
        advice = "; run pip install 'turnscope[pydantic-ai]'" if is_extra else ""
        raise InvalidInputError(f"cannot import {module_name}: {one_line(described(error))}{advice}") from None
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InvalidInputError(f"the module {module_name} has no {name}") from None


def described(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True


async def called(function: Callable[..., Any], *arguments: Any) -> Any:
    """A synchronous function gets a daemon thread, so that one which hangs can be left behind."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            done.set_result(function(*arguments))
        except BaseException as error:
            # A future cannot carry `StopIteration`, and `sys.exit()` in one case must not end the others.
            is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
            done.set_exception(error if is_plain else RuntimeError(described(error)))

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    result = await asyncio.wrap_future(done)
    return await result if inspect.isawaitable(result) else result
