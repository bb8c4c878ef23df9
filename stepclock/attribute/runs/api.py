"""`stepclock.ingest` and `stepclock.runs`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Unpack

from stepclock.attribute.analysis import Analysis, Source, as_paths, opened
from stepclock.attribute.decompose.api import split
from stepclock.attribute.decompose.stored import as_text, is_default, stamp, stored_split
from stepclock.attribute.diff.noise import Mean, change
from stepclock.attribute.opening import loader_for
from stepclock.attribute.options import LoadOptions, Options, check_names
from stepclock.base.errors import StepclockError
from stepclock.base.imports import import_meanwhile
from stepclock.base.locations import PathLike
from stepclock.base.results import Result, returns_frame
from stepclock.queries.catalog import sql_beside
from stepclock.store.parquet import is_parquet_location
from stepclock.store.records import Run
from stepclock.store.session import Session
from stepclock.store.summaries import Description, Summary

_CHANGE_TYPES: dict[str, type] = {"previous_run": str, "delta_ns": int, "significant": bool, "noise_ns": int}


@dataclass(kw_only=True)
class Ingested(Result):
    """The run's row of the view `runs`."""

    db: str
    changed: bool  # False if the store had the run already, and nothing needed repair or renewal


@returns_frame
def ingest(
    traces: PathLike | Iterable[PathLike], db: PathLike, *, scheduler: str | None = None, **options: Unpack[LoadOptions]
) -> Ingested:
    """Load traces into a .duckdb file or a Parquet store, as one run. Returns its row of the view `runs`."""
    check_names(options, LoadOptions.__optional_keys__)
    loader = loader_for(options).telling(partial(_import_advice_once_read, db))

    def describe(run: Run, session: Session | None = None) -> Description:
        reading = Options(run=run.run, jobs=options.get("jobs"), memory_limit=options.get("memory_limit"))
        with Analysis(db, reading, _session=session) as analysis:
            row = analysis.session.query("SELECT * FROM runs")
            row.warnings = list(analysis.stored_warnings)
            return Description(row, None if is_parquet_location(db) else _new_summary(analysis))

    run, changed, previewed = loader.ingest(as_paths(traces), options.get("run"), db, scheduler, preview=describe)
    row, summary = previewed or describe(run)
    if summary and not previewed:
        with suppress(StepclockError):  # as when a report has opened the file meanwhile; it is only a cache
            loader.add_summary(db, run, summary)
    return Ingested(**vars(row), db=str(db), changed=changed)


def _import_advice_once_read(db: PathLike, done: int, total: int) -> None:
    """For a database's summary. Reading keeps all cores busy up to its last byte, and a lull follows."""
    if done == total and not is_parquet_location(db):
        import_meanwhile("stepclock.attribute.advise.api")


def _new_summary(analysis: Analysis) -> Summary | None:
    """What `decompose` will say, unless that is stored already or cannot be."""
    with suppress(StepclockError):  # as for a run without GPU work
        if is_default(analysis) and not stored_split(analysis) and (summary := split(analysis)).advice:
            text = as_text(analysis, summary)
            return Summary(stamp(), text) if text else None
    return None


@returns_frame
def runs(source: Source, **options: Unpack[Options]) -> Result:
    """The runs in a store, each with its mean step, and the change in that from the last earlier run with steps."""
    with opened(source, options) as analysis:
        result = analysis.session.query(sql_beside(__file__)("listing"))
        result.warnings = list(analysis.stored_warnings)
    result.columns.remove("variance")
    result.columns += _CHANGE_TYPES
    result.types |= _CHANGE_TYPES
    previous: tuple[str, Mean] | None = None
    for row in result.rows:
        step = Mean(row["steps"], row["wall_ns"], row.pop("variance") or 0)
        row |= dict.fromkeys(_CHANGE_TYPES)
        if row["steps"]:
            if previous:
                name, before = previous
                row |= {"previous_run": name} | change(before, step, before.time_ns)
            previous = row["run"], step
    return result
