"""Opens traces without a store."""

from contextlib import ExitStack

from stepclock.base.scratch import scratch_folder
from stepclock.ingest.load import Loader
from stepclock.store.coming_session import ComingSession
from stepclock.store.session import Session


def session_on_traces(loader: Loader, paths: list[str], name: str | None, stack: ExitStack, with_args: bool) -> Session:
    """It is closed with `stack`."""
    scratch = stack.enter_context(scratch_folder())
    coming = ComingSession(loader.resources, scratch, stack)
    run, traces = loader.telling(coming.on_progress).stage(paths, name, scratch, with_args)
    return coming.on(traces, run)
