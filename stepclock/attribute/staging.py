"""Opens traces without a store."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module

from stepclock.base.closing import close_soon
from stepclock.base.scratch import scratch_folder
from stepclock.ingest.load import Loader
from stepclock.queries import catalog
from stepclock.store.engine import connect, connect_for_scratch
from stepclock.store.session import Session
from stepclock.store.staged import StagedSession, leave_room


def session_on_traces(loader: Loader, paths: list[str], name: str | None, outer: ExitStack, with_args: bool) -> Session:
    """It is closed with `outer`."""
    resources, stack = loader.resources, ExitStack()
    outer.callback(close_soon, stack.close)
    scratch = stack.enter_context(scratch_folder())

    def prepare() -> StagedSession:
        """All that needs no trace, in an order that keeps it out of the reader's way."""
        session = StagedSession(stack.enter_context(connect_for_scratch(resources, scratch)), resources.jobs)
        import_module("numpy")  # which the reader needs once it has hashed its file
        session.define(*catalog.before_any_trace())
        return session

    with ThreadPoolExecutor(1) as pool:
        prepared = pool.submit(prepare) if resources.jobs > 1 else None
        run, traces = loader.stage(paths, name, scratch, with_args)
    if prepared and leave_room(traces, resources):
        return prepared.result().on(traces, run)
    return StagedSession(stack.enter_context(connect(resources, scratch))).on(traces, run)
