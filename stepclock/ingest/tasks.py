"""All the work on a batch of files. A pool of threads, a pool of processes or a cluster maps these functions."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stepclock.base.errors import StepclockError
from stepclock.base.locations import filesystem_of, is_url, locate, reaching, shown
from stepclock.base.resources import Resources
from stepclock.base.scratch import scratch_folder
from stepclock.ingest.batches import Batch
from stepclock.ingest.discover import Candidate
from stepclock.ingest.faults import NotATrace, NotJson, Truncated, Unreadable
from stepclock.ingest.formats import format_of
from stepclock.ingest.formats.format import Format
from stepclock.ingest.formats.reading import Reading
from stepclock.ingest.loaded import file_name
from stepclock.ingest.stream import BLOCK_BYTES
from stepclock.store.engine import Connection, connect, explained
from stepclock.store.parquet import ParquetStore
from stepclock.store.records import TraceFile
from stepclock.store.session import Session
from stepclock.store.staged import StagedTables, StagedTrace, build_caches

_DOWNLOAD = "download"

_NAMED_LIKE_A_TRACE = re.compile(r"(?i)trace|rank|\.(gz|zst|sqlite|nsys-rep|xplane\.pb)$")


@dataclass(frozen=True)
class Refusal:
    reason: str
    is_trace: bool
    advice: str | None = None


@dataclass(frozen=True)
class Written:
    """A trace that a worker has put into the store itself."""

    file: TraceFile


Traces = list[StagedTrace | Written | TraceFile]  # of one file: each just read, or already stored
Outcome = Traces | Refusal | StepclockError  # an error stops the load, once the rest of its batch is kept
Find = Callable[[int], TraceFile | None]


@dataclass(frozen=True)
class Done:
    outcomes: list[Outcome]  # one for each file of the batch
    folder: Path | None = None  # which holds the staged traces


@dataclass
class _File:
    """A local file that is about to be read."""

    path: Path
    size: int
    sha256: str
    format: Format
    folder: Path
    on_read: Callable[[int], None]


def _ignore(candidate: Candidate, size: int) -> None:
    pass


@dataclass(frozen=True)
class Task:
    """What is the same for every file of one load."""

    resources: Resources
    salvage: bool
    on_read: Callable[[Candidate, int], None] = _ignore  # told each count of bytes read; it raises to stop the task
    with_args: bool = True

    def stage(self, batch: Batch, scratch: Path, stored: Mapping[int, TraceFile], with_caches: bool = True) -> Done:
        """Read the files' traces into a new folder in `scratch`, unless they are stored."""
        with explained(f"cannot load {shown(batch[0].path)}"):
            folder = Path(tempfile.mkdtemp(dir=scratch))
        return Done(self._stage(batch, folder, stored.get, with_caches), folder)

    def store(self, batch: Batch, location: str) -> Done:
        """Read the files' traces into a Parquet store. Doing it twice, as after a lost worker, stores the same rows."""
        with explained(f"cannot write to {shown(location)}"), reaching(location), scratch_folder() as scratch:
            store = ParquetStore(location)
            outcomes = self._stage(batch, scratch, store.find_fresh, with_caches=True)
            if traces := staged_in(outcomes):
                with connect(self.resources, scratch) as connection:
                    for trace in traces:
                        self.on_read(batch[0], 0)
                        store.add_trace(connection, trace)
        return Done([list(map(_as_written, found)) if isinstance(found, list) else found for found in outcomes])

    def _stage(self, batch: Batch, scratch: Path, find: Find, with_caches: bool) -> list[Outcome]:
        try:
            with explained(f"cannot load {shown(batch[0].path)}"):
                return self._read(batch, Path(tempfile.mkdtemp(dir=scratch)), find, with_caches)
        except StepclockError as error:
            if len(batch) == 1:
                return [error]
        # Only alone does a file show whether it was the cause.
        return [outcome for candidate in batch for outcome in self._stage([candidate], scratch, find, with_caches)]

    def _read(self, batch: Batch, folder: Path, find: Find, with_caches: bool) -> list[Outcome]:
        opened = [self._open(candidate, folder / str(number), find) for number, candidate in enumerate(batch)]
        files = {file.sha256: file for file in reversed(opened) if isinstance(file, _File)}  # a copy is read once
        read: dict[str, list[StagedTrace] | Unreadable] = {}
        if files:
            with connect(self.resources, folder) as connection:
                read = self._read_files([*reversed(files.values())], connection)
                traces = [trace for found in read.values() if isinstance(found, list) for trace in found]
                if with_caches and traces:
                    session = Session(connection, StagedTables(traces))
                    build_caches(session, traces, folder, lambda _: self.on_read(batch[0], 0))
        found = [read[file.sha256] if isinstance(file, _File) else file for file in opened]
        return [
            _refusal(candidate, own) if isinstance(own, Unreadable) else [*own]
            for candidate, own in zip(batch, found, strict=True)
        ]

    def _open(self, candidate: Candidate, folder: Path, find: Find) -> _File | list[TraceFile] | Unreadable:
        """The file, or its traces if they are stored."""
        on_read = partial(self.on_read, candidate)
        go_on = partial(on_read, 0)
        folder.mkdir()
        try:
            path = locate(candidate.unpacked or candidate.path)
            if is_url(path):  # once, for the hash and for the events
                path = _download(path, folder / _DOWNLOAD, go_on)
            size = path.stat().st_size
            sha256 = hash_file(path, go_on)
        except PermissionError:
            return Unreadable("cannot be read: permission denied")
        except FileNotFoundError:
            return Unreadable("cannot be read: it is gone, or is a link to nothing")
        trace_format = format_of(path)
        if stored := _stored(trace_format, sha256, find):
            (folder / _DOWNLOAD).unlink(missing_ok=True)
            return Truncated() if any(file.salvaged for file in stored) and not self.salvage else stored
        return _File(path, size, sha256, trace_format, folder, on_read)

    def _read_files(self, files: list[_File], connection: Connection) -> dict[str, list[StagedTrace] | Unreadable]:
        """By each file's hash."""
        read: dict[str, list[StagedTrace] | Unreadable] = {}
        for trace_format in {file.format.name: file.format for file in files}.values():
            own = [file for file in files if file.format is trace_format]
            if trace_format.read_together:
                found = trace_format.read_together([self._reading(file, connection) for file in own])
            else:
                found = list(map(self._read_alone, own))
            read |= {file.sha256: _checked(file, traces) for file, traces in zip(own, found, strict=True)}
        return read

    def _read_alone(self, file: _File) -> list[StagedTrace] | Unreadable:
        with connect(self.resources, file.folder) as connection:
            try:
                return file.format.read(self._reading(file, connection))
            except Unreadable as fault:
                return fault

    def _reading(self, file: _File, connection: Connection) -> Reading:
        return Reading(
            file.path,
            partial(file.format.blank_record, file.sha256),
            connection,
            file.folder,
            threads=self.resources.jobs,
            salvage=self.salvage,
            with_args=self.with_args,
            on_read=file.on_read,
        )


def _checked(file: _File, traces: list[StagedTrace] | Unreadable) -> list[StagedTrace] | Unreadable:
    has_grown = not isinstance(traces, Unreadable) and file.path.stat().st_size != file.size
    (file.folder / _DOWNLOAD).unlink(missing_ok=True)
    if isinstance(traces, Unreadable):
        return traces
    if has_grown:  # then the hash is not of these events
        return Unreadable("is still being written: load it once the profiler has finished")
    for trace in traces:
        trace.file.parts = len(traces)
    return traces or Unreadable("is empty: it holds no events")


def _refusal(candidate: Candidate, fault: Unreadable) -> Refusal:
    is_ruined = isinstance(fault, NotJson) and bool(_NAMED_LIKE_A_TRACE.search(file_name(candidate.path)))
    return Refusal(str(fault), is_ruined or not isinstance(fault, NotATrace), fault.advice)


def _as_written(trace: StagedTrace | Written | TraceFile) -> Written | TraceFile:
    return Written(summary(trace)) if isinstance(trace, StagedTrace) else summary(trace)


def staged_in(outcomes: list[Outcome]) -> list[StagedTrace]:
    """Each once, though a file and its copy both give it."""
    traces = [trace for outcome in outcomes if isinstance(outcome, list) for trace in outcome]
    return list({trace.file.trace_id: trace for trace in traces if isinstance(trace, StagedTrace)}.values())


def summary(trace: StagedTrace | Written | TraceFile) -> TraceFile:
    return (trace if isinstance(trace, TraceFile) else trace.file).summary()


def hash_file(path: Path, go_on: Callable[[], None]) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            go_on()
            digest.update(block)
    return digest.hexdigest()


def _stored(trace_format: Format, sha256: str, find: Find) -> list[TraceFile]:
    """The file's traces, if the store has all of them as today's reader reads them."""
    if not (first := find(trace_format.trace_id(sha256, 0))):
        return []
    others = [find(trace_format.trace_id(sha256, part)) for part in range(1, first.parts)]
    return [first, *filter(None, others)] if all(others) else []


def _download(url: Path, target: Path, go_on: Callable[[], None]) -> Path:
    from fsspec.callbacks import Callback  # type: ignore[import-untyped]

    filesystem, name = filesystem_of(url)
    with reaching(url):
        filesystem.get_file(name, str(target), callback=Callback(hooks={"go_on": lambda *_, **__: go_on()}))
    return target
