"""`turnscope` with no command: the receiver and the viewer in one process."""

import atexit
import gc
import logging
import signal
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Annotated, cast

import typer
from typer.core import TyperGroup

from turnscope.cli import options
from turnscope.cli.output import has_terminal, tell
from turnscope.cli.receiver_options import with_receiver_options
from turnscope.cli.serve import Beside, serve_until_stopped
from turnscope.cli.view import run_viewer
from turnscope_collector.privacy.options import NO_PRIVACY
from turnscope_collector.receiver.settings import Settings
from turnscope_schemas.errors import StartupError

_SHORT_COMMANDS = ("sql", "list", "search", "show", "findings")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"turnscope {version('turnscope')}")
        raise typer.Exit


@with_receiver_options
def start(
    context: typer.Context,
    settings: Settings,
    demo: Annotated[bool, options.option("--demo", "Open sample conversations, in a throwaway database.")] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Also follow the session files of Claude Code, Codex and Gemini CLI.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Read what your LLM agents said and did.

    With no command, receives OpenTelemetry and shows it as conversations.
    """
    if context.invoked_subcommand:
        _refuse_misplaced_options(context)
        if context.invoked_subcommand in _SHORT_COMMANDS:
            _prepare_for_a_short_life()
        return
    if not has_terminal():
        tell("There is no terminal for the viewer, so this runs as `turnscope serve`.")
    if demo and watch:
        context.fail("--demo opens a throwaway database, so it cannot go with --watch.")
    beside = partial(_following_assistants, settings) if watch else nullcontext
    if demo:
        _demo(settings)
    elif has_terminal():
        _receive_and_view(settings, beside)
    else:
        serve_until_stopped(settings, beside=beside)


def _prepare_for_a_short_life() -> None:
    # Looking for cycles among the modules, as they load and again at exit, would take a seventh of the time.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    # So would numpy, which Arrow imports if it can.
    if "numpy" not in sys.modules:
        sys.modules["numpy"] = None  # type: ignore[assignment]
        import_module("pyarrow")
        del sys.modules["numpy"]


def _following_assistants(settings: Settings) -> AbstractContextManager[None]:
    """It writes through the receiver, as `turnscope import` would, so the receiver's privacy options apply."""
    from turnscope_collector.importing.sources import assistant_homes
    from turnscope_collector.importing.watching import Watch, log_problems, watching

    return watching(Watch(assistant_homes(), settings.database, NO_PRIVACY), log_problems)


def _refuse_misplaced_options(context: typer.Context) -> None:
    """`turnscope --db x sql ...` would otherwise read another database without a word."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if source and source.name == "COMMANDLINE":
            name, flag = context.invoked_subcommand or "", parameter.opts[0]
            command = cast(TyperGroup, context.command).commands[name]
            takers = [command, *getattr(command, "commands", {}).values()]
            if not any(flag in each.opts for taker in takers for each in taker.params):
                context.fail(f"{flag} is not an option of `turnscope {name}`.")
            context.fail(f"Options go after the command: turnscope {name} {flag} ...")


def _receive_and_view(settings: Settings, beside: Beside) -> None:
    from turnscope_collector.access.ownership import AlreadyOwnedError
    from turnscope_collector.receiver.running import receiving

    _prepare_for_the_viewer()
    with ExitStack() as stack:
        try:
            receiver = stack.enter_context(receiving(settings))
        except AlreadyOwnedError as error:
            if _has_storage_options(settings):
                raise StartupError(
                    f"a receiver is already running, {error.owner}, and these options cannot change what it keeps; "
                    "stop it first, or use `turnscope view`"
                ) from None
            reader = options.reader_for(settings.database, None)
        else:
            reader = receiver.reader
        stack.enter_context(beside())
        run_viewer(reader)


def _has_storage_options(settings: Settings) -> bool:
    scrubs = settings.privacy.is_set
    return any((scrubs, settings.conversation_attribute, settings.retention, settings.max_size, settings.clickhouse))


def _demo(settings: Settings) -> None:
    from turnscope.samples import add_demo, open_samples, throwaway_database
    from turnscope_collector.receiver.running import receiving

    with ExitStack() as stack:
        # Whatever the environment says, the samples are neither too old to keep nor shipped to a real cluster.
        database = stack.enter_context(throwaway_database())
        settings = replace(settings, database=database, retention=None, max_size=None, clickhouse=None)
        if not has_terminal():
            serve_until_stopped(settings, add_demo)
            return
        _prepare_for_the_viewer()
        try:
            receiver = stack.enter_context(receiving(settings, add_demo))
        except StartupError:
            # The samples need no port.
            run_viewer(stack.enter_context(open_samples()))
        else:
            run_viewer(receiver.reader)


def _prepare_for_the_viewer() -> None:
    # Logs would be written over the screen.
    logging.basicConfig(handlers=[logging.NullHandler()])
    # Leaving by an exception restores the terminal, and finishes the requests in flight.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
