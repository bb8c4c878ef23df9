"""DuckDB connections, set up one way, with errors that users can read."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from string import Template

import duckdb

from stepclock.base.errors import StepclockError
from stepclock.base.resources import BUFFER_SHARE, Resources

Connection = duckdb.DuckDBPyConnection

_CONNECTION_NUMBERS = count()
_NO_CHECKPOINTS = "checkpoint_threshold = '1TB'"  # of the database in memory, where each only copies its new tables
# On a report's queries, these take more time than they save.
_UNREWARDING_OPTIMIZERS = (
    "common_subplan",
    "projection_pullup",
    "projection_placement",
    "duplicate_groups",
    "self_join_aggregate",
)


def connect(
    resources: Resources,
    scratch: Path,
    allowed: Sequence[Path] = (),
    settings: Sequence[str] = (),
    skipped_optimizers: Collection[str] = (),
) -> Connection:
    """An in-memory database that spills to the folder `scratch` and never downloads an extension.

    Its settings are locked, since some of them name files to write. `allowed` is for `confine`.
    """
    connection = duckdb.connect(
        config={
            "threads": resources.jobs,
            "temp_directory": str(scratch / f"spill-{next(_CONNECTION_NUMBERS)}"),  # DuckDB makes no parent folder
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "write_buffer_row_group_count": 1,  # else a store compresses up to five only at the commit, on one core
        }
    )
    limit_memory(connection, resources.memory_bytes)
    connection.execute("SET enable_progress_bar = false")
    # Else an ASOF join runs as a quadratic loop wherever DuckDB guesses, often wrongly, that a side has few rows.
    for setting in ("asof_loop_join_threshold = 0", *settings):
        connection.execute(f"SET GLOBAL {setting}")
    if skipped_optimizers:  # another version of DuckDB may lack some
        known = [name for (name,) in connection.execute("FROM duckdb_optimizers()").fetchall()]
        connection.execute(f"SET disabled_optimizers = '{','.join(set(known).intersection(skipped_optimizers))}'")
    connection.execute(f"SET allowed_directories = {literal([scratch])}; SET allowed_paths = {literal(list(allowed))}")
    # Each cursor must turn the bar off anew, and DuckDB lets nobody turn external access back on.
    connection.execute(
        "SET allowed_configs = ['enable_progress_bar', 'enable_external_access', 'memory_limit', 'max_memory']"
    )
    connection.execute("SET lock_configuration = true")
    return connection


def connect_for_scratch(resources: Resources, scratch: Path) -> Connection:
    """For many queries of a few local files that do not change. Each scan of those then takes milliseconds less."""
    settings = ["async_threads = 0", "parquet_metadata_cache = true", _NO_CHECKPOINTS]
    return connect(resources, scratch, settings=settings, skipped_optimizers=_UNREWARDING_OPTIMIZERS)


def cursor_of(connection: Connection) -> Connection:
    """For another thread."""
    cursor = connection.cursor()
    cursor.execute("SET enable_progress_bar = false")
    return cursor


def limit_memory(connection: Connection, memory_bytes: int) -> None:
    connection.execute(f"SET memory_limit = '{int(memory_bytes * BUFFER_SHARE)}B'")


def confine(connection: Connection) -> None:
    """From now on it reaches only its scratch folder, its `allowed` files and the databases that are attached."""
    connection.execute("SET enable_external_access = false")


def literal(value: object) -> str:
    """`value` as SQL, for the statements that take no parameters."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
    if isinstance(value, bool | int | float):
        return str(value)
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


def with_values(sql: str, **values: object) -> str:
    """`sql` with its $parameters written out, so that a reader can run it as it stands."""
    return Template(sql).safe_substitute({name: literal(value) for name, value in values.items()})


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def scan_parquet(paths: list[str]) -> str:
    return f"read_parquet({literal(paths)}, hive_partitioning = false)"


def over(scan: str, query: str) -> str:
    """The rows of `query`, in which the table `raw` stands for `scan`. Both `scan` and the result follow FROM."""
    return f"(WITH raw AS NOT MATERIALIZED (FROM {scan}) FROM (\n{query}\n))"


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turns the errors of DuckDB and the system into one line that starts with `doing`."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise StepclockError(f"{doing}: out of memory. Raise --memory-limit, or lower --jobs") from error
    except duckdb.Error as error:
        raise StepclockError(f"{doing}: {one_line(error)}") from error
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise StepclockError(f"{doing}: {error.strerror or one_line(error)}{where}") from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def one_line(error: Exception) -> str:
    """An error's message without the copy of the query that DuckDB appends."""
    return " ".join(re.split(r"\n+LINE \d+:", str(error))[0].split())[:500]
