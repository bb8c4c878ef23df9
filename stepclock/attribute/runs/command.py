from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING

import click

from stepclock.cli.options import LOADING, loading, source_argument, trace_options
from stepclock.cli.output import emit, format_option, warn
from stepclock.render.text import plural, printable

if TYPE_CHECKING:
    from stepclock.attribute.options import LoadOptions, Options
    from stepclock.attribute.runs.api import Ingested


@click.command()
@click.argument("traces", nargs=-1, required=True)
@click.option("--db", required=True, metavar="FILE", help="A .duckdb file, or a Parquet store: a folder/ or a URL.")
@click.option("--scheduler", metavar="ADDRESS", help="Load on this Dask cluster, into a Parquet store.")
@format_option
@trace_options(only=LOADING)
def ingest(traces: tuple[str, ...], db: str, scheduler: str | None, output_format: str, options: LoadOptions) -> None:
    """Load traces into a database, as one named run.

    TRACES are .json, .json.gz and .json.zst files, folders or archives of them, or URLs. Repeating a load that was
    stopped resumes it.
    """
    from stepclock.attribute.runs import api

    with loading(options):
        result = api.ingest.result(traces, db, scheduler=scheduler, **options)
    if output_format == "table":
        _print_ingested(result)
    else:
        emit(result, output_format)


def _print_ingested(result: Ingested) -> None:
    """Two lines are not worth the import of what draws tables."""
    warn(result.warnings)
    (run,), db = result.rows, result.db
    contents = f"{plural(run['ranks'], 'rank')}, {plural(run['traces'], 'file')}, {plural(run['events'], 'event')}"
    state = "is now" if result.changed else "was already"
    click.secho(printable(f"Run {run['run']} {state} in {db}: {contents}."), sys.stdout, bold=True)
    click.echo(printable(f"Next: {shlex.join(['stepclock', 'decompose', db, '--run', run['run']])}"), sys.stdout)


@click.command()
@source_argument
@format_option
@trace_options(only=("run", "jobs", "memory_limit"))
def runs(source: tuple[str, ...], output_format: str, options: Options) -> None:
    """List the runs in a database, with their steps and what changed."""
    from stepclock.attribute.runs import api

    with loading(options):
        result = api.runs.result(source, **options)
    emit(result, output_format, f"{__package__}.terminal:draw_runs")
