"""Makes a run visible, once all its traces are stored."""

from collections import defaultdict
from dataclasses import replace
from itertools import count
from typing import Protocol

from stepclock.base.errors import StepclockError
from stepclock.base.locations import shown
from stepclock.ingest.loaded import Loaded
from stepclock.ingest.runs import assemble
from stepclock.store.records import CAPTURE_CYCLE, Member, Run, TraceFile

_ATTEMPTS = 100  # each fails only because another load succeeded


class Store(Protocol):
    def runs(self) -> dict[str, Run]: ...
    def find(self, trace_id: int) -> TraceFile | None: ...
    def add_run(self, run: Run) -> bool:
        """False if another load wrote that revision first."""


def named(run: Run, name: str | None) -> Run:
    """Under the user's name for it, if there is one."""
    return run if name is None else replace(run, run=shown(name))


def commit_run(store: Store, name: str | None, new: Run) -> tuple[Run, bool]:
    """The run as stored, and whether it changed. Files join a run that the user named, or that has some of them."""
    for _ in range(_ATTEMPTS):
        runs = store.runs()
        run = replace(new, run=_free_or_same_name(store, runs, new)) if name is None else named(new, name)
        if old := runs.get(run.run):
            if _holds_all(old, run):
                return old, False
            if (run := _merged(store, old, run)) == old:  # it holds a later reader's reading of them
                return old, False
        if store.add_run(run):
            return run, True
    raise StepclockError(f"other loads keep changing the run {run.run}: repeat this one after them")


def _free_or_same_name(store: Store, runs: dict[str, Run], new: Run) -> str:
    # Several runs may share a capture.
    new = replace(new, members=[member for member in new.members if member.cycle != CAPTURE_CYCLE])
    ids = {member.trace_id for member in new.members}

    def has_some_of_the_files(run: Run) -> bool:
        own = [member for member in run.members if member.cycle != CAPTURE_CYCLE]
        if any(member.trace_id in ids for member in own):
            return True
        earlier = [Loaded(m.path, file.summary()) for m in own if (file := store.find(m.trace_id))]
        later = _traces(store, new)
        contents = {trace.file.sha256 for trace in later}
        return any(trace.file.sha256 in contents for trace in earlier) or _still_wanted(earlier, later) != earlier

    names = (new.run if number == 1 else f"{new.run}-{number}" for number in count(1))
    return next(name for name in names if name not in runs or has_some_of_the_files(runs[name]))


def _still_wanted(earlier: list[Loaded], later: list[Loaded]) -> list[Loaded]:
    """The `earlier` traces, less those whose place a `later` one from the same path takes."""
    by_path = defaultdict(list)
    for trace in later:
        by_path[trace.path].append(trace)
    return [
        old
        for old in earlier
        if not any(_is_read_further(old.file, new.file) or _is_now_a_part(old, new) for new in by_path[old.path])
    ]


def _latest_readings(traces: list[Loaded]) -> list[Loaded]:
    """Of a file that several versions of its reader have read, the traces from the latest."""
    in_order = sorted(traces, key=lambda trace: trace.file.reader_version)
    latest = {trace.file.sha256: trace.file.reader_version for trace in in_order}
    return [trace for trace in traces if trace.file.reader_version == latest[trace.file.sha256]]


def _is_now_a_part(old: Loaded, new: Loaded) -> bool:
    """Store format 1 knew each trace of an export as a file of its own, under a hash of its own."""
    return old.file.parts == 1 < new.file.parts and old.outline == new.outline


def _is_read_further(part: TraceFile, whole: TraceFile) -> bool:
    """Whether `part` was salvaged from the start of `whole`. The next job may well write to the same path."""
    if not part.salvaged or part.sha256 == whole.sha256:
        return False
    # What the cut took away is unknown: metadata, the base of the times included, may follow the events.
    facts = zip(
        (part.host, part.pid, part.declared_rank, part.world_size, part.base_ns or None),
        (whole.host, whole.pid, whole.declared_rank, whole.world_size, whole.base_ns),
        strict=True,
    )
    times = [whole.start_ns, part.start_ns, part.end_ns, whole.end_ns]
    known_times = [time for time in times if time is not None]
    return (
        part.events <= whole.events
        and all(known in (None, found) for known, found in facts)
        and known_times == sorted(known_times)
    )


def _holds_all(old: Run, new: Run) -> bool:
    known_paths = {file.path for file in old.skipped} | {member.path for member in old.members}
    return (
        {(m.trace_id, m.rank) for m in new.members} <= {(m.trace_id, m.rank) for m in old.members}
        and {sidecar.text for sidecar in new.sidecars} <= {sidecar.text for sidecar in old.sidecars}
        and {file.path for file in new.skipped} <= known_paths
    )


def _merged(store: Store, old: Run, new: Run) -> Run:
    later = _traces(store, new)
    loaded: dict[tuple[int, int], Loaded] = {}
    for trace in _latest_readings(later + _still_wanted(_traces(store, old), later)):
        loaded.setdefault((trace.file.trace_id, trace.rank), trace)
    paths = {trace.path for trace in loaded.values()}
    sidecars = {sidecar.path: sidecar for sidecar in old.sidecars + new.sidecars}
    skipped = {file.path: file for file in old.skipped + new.skipped if file.path not in paths}
    run = assemble(old.run, list(loaded.values()), list(sidecars.values()), list(skipped.values()))
    return replace(run, revision=old.revision + 1)


def _traces(store: Store, run: Run) -> list[Loaded]:
    return [Loaded(member.path, _file(store, member), member.cycle == CAPTURE_CYCLE) for member in run.members]


def _file(store: Store, member: Member) -> TraceFile:
    if not (file := store.find(member.trace_id)):
        raise StepclockError(f"the store is damaged: its copy of {member.path} is gone. Load that trace again")
    return file.summary()
