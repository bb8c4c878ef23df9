"""Opens a SOURCE (traces, a database or a Parquet store) as a session."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from stepclock.attribute.options import LoadOptions, Options
from stepclock.base.errors import StepclockError
from stepclock.base.locations import is_url, locate, reaching, shown
from stepclock.base.resources import Resources
from stepclock.base.scratch import scratch_folder
from stepclock.store.attach import read_lock
from stepclock.store.database_reader import DatabaseReader
from stepclock.store.engine import connect, explained
from stepclock.store.parquet import ParquetStore, is_parquet_store
from stepclock.store.session import Session

if TYPE_CHECKING:
    from stepclock.ingest.load import Loader

_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")


def loader_for(options: LoadOptions) -> Loader:
    from stepclock.ingest.load import Loader

    return Loader(
        Resources.choose(options.get("jobs"), options.get("memory_limit")),
        salvage=options.get("salvage", False),
        skip_bad=options.get("skip_bad", False),
        executor=options.get("executor"),
        progress=options.get("progress"),
        capture=options.get("capture"),
    )


def open_session(paths: list[str], options: Options, stack: ExitStack, with_args: bool) -> Session:
    resources = Resources.choose(options.get("jobs"), options.get("memory_limit"))
    run, destination = options.get("run"), options.get("db")
    first = paths[0] if paths else "the source"
    with explained(f"cannot open {shown(first)}"), reaching(first):
        stores = [found for found in map(_as_store, paths) if found]
        if stores and (len(paths) > 1 or destination):
            raise StepclockError(f"{stores[0][0]} is a store: give it alone, without other sources or --db")
        if stores and options.get("capture") is not None:
            raise StepclockError(f"{stores[0][0]} is a store: give --capture to `stepclock ingest`, with the traces")
        if stores:
            location, run = stores[0][0], stores[0][1] or run
        elif destination:
            location, run = str(destination), loader_for(options).ingest(paths, run, destination).run.run
        else:
            from stepclock.attribute.staging import session_on_traces

            return session_on_traces(loader_for(options), paths, run, stack, with_args)
        scratch = stack.enter_context(scratch_folder())
        connection = stack.enter_context(connect(resources, scratch))
        store: ParquetStore | DatabaseReader
        if is_parquet_store(location):
            store = ParquetStore(location)
        else:
            store = DatabaseReader(connection, locate(location), resources, scratch)
            stack.enter_context(read_lock(locate(location)))
        if not (names := store.run_names()):
            raise StepclockError(f"{location} holds no complete run: repeat the `stepclock ingest` that was stopped")
        if run is not None and run not in names:
            raise StepclockError(f"{location} has no run named {run!r}; it has {', '.join(names)}")
        return store.session(connection, run)


def _as_store(text: str) -> tuple[str, str | None] | None:
    """The store that `text` names, and the run if it is given as STORE:RUN."""
    host = len("/".join(text.split("/")[:3])) if is_url(text) else 0  # a colon before this may start a port
    cuts = [] if locate(text).exists() else [index for index in range(host, len(text)) if text[index] == ":"]
    readings: list[tuple[str, str | None]] = [(text, None), *((text[:cut], text[cut + 1 :]) for cut in cuts)]
    for location, run in readings:
        if is_url(location) == is_url(text) and (is_parquet_store(location) or _is_database(locate(location))):
            return location, run
    return None


def _is_database(path: Path) -> bool:
    if not path.is_file() or path.name.endswith((".json", ".gz")):
        return False
    with path.open("rb") as file:
        head = file.read(12)
    # rocprofv3 names its SQLite files .db too.
    is_database = head[8:] == b"DUCK" or (path.suffix.lower() in _DATABASE_SUFFIXES and not head.startswith(b"SQLite"))
    if is_database and is_url(path):
        raise StepclockError(f"{path}: a .duckdb file must be local. Copy it here, or use a Parquet store")
    return is_database
