"""Prepares a session for traces while they are still being read."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from stepclock.base.resources import Resources
from stepclock.queries import catalog
from stepclock.store.engine import connect, connect_for_scratch
from stepclock.store.records import Run
from stepclock.store.staged import StagedSession, StagedTrace


class ComingSession:
    """With a core to spare, another thread does all that needs no trace. It is closed with `stack`."""

    def __init__(self, resources: Resources, scratch: Path, stack: ExitStack) -> None:
        self._resources, self._scratch = resources, scratch
        self._connections = stack.enter_context(ExitStack())
        pool = stack.enter_context(ThreadPoolExecutor(1))
        self._prepared = pool.submit(self._prepare) if resources.jobs > 1 else None

    def on(self, traces: list[StagedTrace], run: Run) -> StagedSession:
        """It runs several statements at once only where memory holds them."""
        prepared = self._prepared and self._prepared.result()
        if prepared and self._resources.has_room_beside(sum(trace.file.events for trace in traces)):
            return prepared.on(traces, run)
        self._connections.close()
        return StagedSession(self._connections.enter_context(connect(self._resources, self._scratch))).on(traces, run)

    def _prepare(self) -> StagedSession:
        """In an order that keeps it out of the reader's way."""
        connection = self._connections.enter_context(connect_for_scratch(self._resources, self._scratch))
        session = StagedSession(connection, self._resources.jobs)
        import_module("numpy")  # which the reader needs once it has hashed its file
        session.define(*catalog.before_any_trace())
        return session
