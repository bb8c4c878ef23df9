"""Prepares a session for traces while they are still being read."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from stepclock.base.ending import unless_ending
from stepclock.base.resources import Resources
from stepclock.queries import catalog
from stepclock.store.engine import connect, connect_for_scratch
from stepclock.store.records import Run
from stepclock.store.staged import StagedSession, StagedTrace


class ComingSession:
    """With a core to spare, another thread does all that needs no trace. It is closed with `stack`."""

    def __init__(self, resources: Resources, scratch: Path, stack: ExitStack, *, busy_cores: int = 0) -> None:
        """Other work will keep `busy_cores` busy beside it. To split a query over those too only costs time."""
        self._resources, self._scratch = resources, scratch
        self._for_queries = replace(resources, jobs=resources.jobs - busy_cores)
        self._connections = stack.enter_context(unless_ending(ExitStack()))
        self._pool = stack.enter_context(ThreadPoolExecutor(1))
        self._prepared = self._pool.submit(self._connect) if resources.jobs > 1 else None
        self._has_rules = False

    def on_progress(self, done: int, total: int) -> None:
        """Reading keeps all cores busy up to its last byte. The rules are compiled in the lull after that."""
        if self._prepared and done == total and not self._has_rules:
            self._prepared, self._has_rules = self._pool.submit(_with_rules, self._prepared), True

    def on(self, traces: list[StagedTrace], run: Run) -> StagedSession:
        """It runs several statements at once only where memory holds them."""
        prepared = self._prepared and self._prepared.result()
        if prepared and self._resources.has_room_beside(sum(trace.file.events for trace in traces)):
            return prepared.on(traces, run)
        self._connections.close()
        return StagedSession(self._connections.enter_context(connect(self._resources, self._scratch))).on(traces, run)

    def _connect(self) -> StagedSession:
        connection = self._connections.enter_context(connect_for_scratch(self._for_queries, self._scratch))
        import_module("numpy")  # which the reader needs once it has hashed its file
        return StagedSession(connection, self._resources.jobs)


def _with_rules(prepared: Future[StagedSession]) -> StagedSession:
    session = prepared.result()
    session.define(*catalog.before_any_trace())
    return session
