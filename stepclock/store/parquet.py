"""A store as Parquet files in a folder or under a URL, which many workers can write at once.

    stepclock.json                        the format version
    traces/ID/_events.parquet             one trace's events, with their details
    traces/ID/CACHE-STAMP.parquet         its caches
    traces/ID/_files.json                 its row of `_files`, written last: the commit
    runs/HASH-REVISION.json               a row of `_runs`, written once all its traces are committed

A file's name fixes its content, and it appears whole or not at all, so a task that runs twice does no harm.
Only the format version, and a trace's file that something else has cut short, are ever replaced. So a store that an
earlier release began holds files of both formats.
"""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from stepclock.base.errors import StepclockError
from stepclock.base.locations import PathLike, is_url, locate, reaching, shown
from stepclock.queries import catalog
from stepclock.store import format_1, records
from stepclock.store.details import WHOLE
from stepclock.store.engine import Connection, literal
from stepclock.store.parquet_tables import RECORD, FolderTables, RemoteTables, file_name, is_whole, truncated
from stepclock.store.publish import overwrite, publish, remove_leftovers
from stepclock.store.records import FORMAT_VERSION, Run, TraceFile, check_format
from stepclock.store.session import Session
from stepclock.store.staged import StagedTrace

MARKER = "stepclock.json"
_MARKER_TEXT = json.dumps({"format_version": FORMAT_VERSION})


def is_parquet_store(location: PathLike) -> bool:
    if re.match(r"https?://.*\?", str(location)):  # a signed link, to one file
        return False
    with reaching(location):
        return (locate(location) / MARKER).is_file()


def is_parquet_location(location: PathLike) -> bool:
    """Whether `--db` names a Parquet store, which need not exist yet."""
    if not str(location):
        raise StepclockError("--db is empty")
    if is_url(location) and str(location).endswith(".duckdb"):
        raise StepclockError(f"{shown(location)}: a .duckdb file must be local. Under a URL, use a Parquet store")
    return is_url(location) or str(location).endswith(("/", ".parquet")) or locate(location).is_dir()


def _tables() -> list[str]:
    return ["_events", *catalog.cache_names()]


def _publish_or_mend(content: bytes | Path, target: Path) -> None:
    if not publish(content, target):
        with suppress(FileNotFoundError):  # another load is mending it too
            if is_whole(target):
                return
            target.unlink()
        publish(content, target)


def _read_run(path: Path) -> Run:
    """No load replaces a damaged one: only the user knows which traces it listed."""
    try:
        return records.decode(format_1.upgraded_records("_runs", [path.read_bytes()])[0], Run)
    except StepclockError as error:
        raise StepclockError(f"{error}. Delete {shown(path)}, and load that run again") from error


class ParquetStore:
    def __init__(self, location: str) -> None:
        self.location = location
        self._root = locate(location)
        try:
            version = json.loads((self._root / MARKER).read_bytes())["format_version"]
        except FileNotFoundError:
            raise StepclockError(f"there is no Parquet store at {location}: do all workers share it?") from None
        except ValueError:
            raise StepclockError(
                f"{shown(location)} is damaged, or is not a stepclock store: its {MARKER} gives no format version. "
                f"Copy that file again; this release writes {_MARKER_TEXT}"
            ) from None
        except (KeyError, TypeError):
            version = None
        self._version = check_format(version, location)

    @classmethod
    def create(cls, location: str) -> ParquetStore:
        """Opens the store for writing, and makes it if need be."""
        root = locate(location)
        if not is_parquet_store(location):
            is_used = root.exists() and (not root.is_dir() or any(not p.name.startswith(".") for p in root.iterdir()))
            if is_used and not is_parquet_store(location):  # which another load may have made it by now
                raise StepclockError(f"{location} holds other files: a Parquet store needs a new or empty folder")
            publish(_MARKER_TEXT.encode(), root / MARKER)
        return cls(location)

    def find(self, trace_id: int) -> TraceFile | None:
        path = self._folder(trace_id) / RECORD
        with suppress(FileNotFoundError):
            try:
                return records.decode(format_1.upgraded_records("_files", [path.read_bytes()])[0], TraceFile)
            except StepclockError:
                if is_whole(path):
                    raise
                raise truncated(path) from None
        return None

    def find_fresh(self, trace_id: int) -> TraceFile | None:
        """A stored trace, unless a file of it is stale, gone or truncated: loading it again then mends that."""
        folder = self._folder(trace_id)
        with suppress(FileNotFoundError):
            if all(is_whole(folder / name) for name in (RECORD, *map(file_name, _tables()))):
                remove_leftovers(folder / RECORD)  # of a load that was killed just after its last file
                return self.find(trace_id)
        return None

    def add_trace(self, connection: Connection, trace: StagedTrace) -> None:
        folder = self._folder(trace.file.trace_id)
        for table in _tables():
            joined = trace.folder / file_name(table)
            connection.execute(
                f"COPY (FROM {trace.scan(WHOLE if table == '_events' else table)}) TO {literal(joined)} "
                "(FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION v2)"
            )
            _publish_or_mend(joined, folder / joined.name)
        _publish_or_mend(records.encode(trace.file), folder / RECORD)

    def runs(self) -> dict[str, Run]:
        folder = self._root / "runs"
        paths = [path for path in folder.iterdir() if fnmatchcase(path.name, "[!.]*.json")] if folder.is_dir() else []
        revisions = map(_read_run, paths)
        return {run.run: run for run in sorted(revisions, key=lambda run: run.revision)}

    def run_names(self) -> list[str]:
        return sorted(self.runs())

    def add_run(self, run: Run) -> bool:
        # The release that made the store would misread this run. It never finds new traces, which have other ids.
        if self._version < FORMAT_VERSION:
            overwrite(_MARKER_TEXT.encode(), self._root / MARKER)
            self._version = FORMAT_VERSION
        name = hashlib.sha256(run.run.encode()).hexdigest()[:16]
        return publish(records.encode(run), self._root / "runs" / f"{name}-{run.revision}.json")

    def session(self, connection: Connection, run: str | None) -> Session:
        """On one run, or on all."""
        runs = [found for name, found in self.runs().items() if run in (None, name)]
        ids = list(dict.fromkeys(member.trace_id for found in runs for member in found.members))
        folders = [self._folder(trace_id) for trace_id in ids]
        tables = (RemoteTables if is_url(self.location) else FolderTables)(connection, folders)
        for table, rows in (("_files", tables.records()), ("_runs", list(map(records.encode, runs)))):
            records.create_table(connection, table)
            records.insert(connection, table, rows)
        return Session(connection, tables, defined=("_files", "_runs"))

    def _folder(self, trace_id: int) -> Path:
        return self._root / "traces" / f"{trace_id:014x}"
