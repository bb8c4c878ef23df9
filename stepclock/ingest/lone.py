"""Adds the only file of a load to a database. With no other file to keep the cores busy, its stages overlap."""

from collections.abc import Callable
from contextlib import nullcontext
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
        with writer.adding(traces) if session.is_side_by_side else nullcontext(lambda _: None) as add_cache:
            build_caches(session, traces, scratch, add_cache)
        if session.is_side_by_side and preview:
            return preview(run, session)
        session.connection.close()  # what follows needs its memory
    if not session.is_side_by_side:
        writer.add_traces(traces)
    return None
