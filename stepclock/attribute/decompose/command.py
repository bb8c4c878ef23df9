from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stepclock.base.imports import expect_import
from stepclock.cli.options import loading, source_argument, trace_options
from stepclock.cli.output import emit, format_option

if TYPE_CHECKING:
    from stepclock.attribute.decompose.api import Grouping
    from stepclock.attribute.options import Options

_TERMINAL = f"{__package__}.terminal"


@click.command()
@source_argument
@click.option(
    "--by",
    type=click.Choice(["step", "category", "phase", "op", "module", "annotation", "layer", "source"]),
    help="Divide each rank further, still on one clock.",
)
@format_option
@trace_options()
def decompose(source: tuple[str, ...], by: Grouping | None, output_format: str, options: Options) -> None:
    """Show where the wall clock went, and what to fix first.

    SOURCE is trace files and folders, or a database. Attention, compute, exposed comm, memory and idle add up to the
    wall exactly.
    """
    from stepclock.attribute.decompose import api

    if output_format == "table":
        expect_import(_TERMINAL)
    with loading(options):
        result = api.decompose.result(source, by=by, **options)
    emit(result, output_format, f"{_TERMINAL}:draw")
