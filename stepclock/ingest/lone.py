"""Adds the only file of a load to a database. With no other file to keep the cores busy, its stages overlap."""

from collections.abc import Callable
from pathlib import Path

from stepclock.store.coming_session import ComingSession
from stepclock.store.database import DatabaseWriter
from stepclock.store.engine import explained
from stepclock.store.records import Run
from stepclock.store.session import Session
from stepclock.store.staged import StagedTrace, build_caches
from stepclock.store.summaries import Description

Preview = Callable[[Run, Session], Description]  # of a run that is still being written, from a session on its traces


def add_lone_file(
    writer: DatabaseWriter,
    traces: list[StagedTrace],
    run: Run,
    coming: ComingSession,
    scratch: Path,
    preview: Preview | None,
) -> Description | None:
    """The writer works during the attribution and the `preview`. If memory does not hold both, there is no preview."""
    with explained(f"cannot load {run.members[0].path}"):
        session = coming.on(traces, run)
        if session.is_side_by_side:
            with writer.adding(traces, session):
                return preview(run, session) if preview else None
        build_caches(session, traces, scratch, on_built=lambda name: None)
        session.connection.close()  # the writer needs its memory
    writer.add_traces(traces)
    return None
