"""Adds the only file of a load to a database. With no other file to keep the cores busy, its stages overlap."""

from collections.abc import Callable
from pathlib import Path

from stepclock.base.resources import Resources
from stepclock.store.database import DatabaseWriter
from stepclock.store.engine import connect, connect_for_scratch, explained
from stepclock.store.records import Run
from stepclock.store.session import Session
from stepclock.store.staged import StagedSession, StagedTrace, build_caches, leave_room
from stepclock.store.summaries import Summary

Preview = Callable[[Run, Session], Summary | None]  # of a run that is still being written, from a session on its traces


def add_lone_file(
    writer: DatabaseWriter,
    traces: list[StagedTrace],
    run: Run,
    resources: Resources,
    scratch: Path,
    preview: Preview | None,
) -> Summary | None:
    """The writer works during the attribution and the `preview`. If memory does not hold both, there is no preview."""
    failing = f"cannot load {run.members[0].path}"
    if not leave_room(traces, resources):
        with explained(failing), connect(resources, scratch) as connection:
            build_caches(StagedSession(connection).on(traces, run), traces, scratch, lambda _: None)
        writer.add_traces(traces)
        return None
    with explained(failing), connect_for_scratch(resources, scratch) as connection:
        with writer.adding(traces) as add_cache:
            session = StagedSession(connection, resources.jobs).on(traces, run)
            build_caches(session, traces, scratch, add_cache)
        return preview(run, session) if preview else None
