"""The top of a run's page: one sentence, the split, four tiles and the findings."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from stepclock.attribute.advise.results import Advice
from stepclock.attribute.advise.words import clock_note, closing_notes, prediction
from stepclock.attribute.decompose import words
from stepclock.attribute.decompose.api import Split, split
from stepclock.attribute.idle.page import idle_of
from stepclock.attribute.mfu.api import mfu
from stepclock.attribute.page_run import PageRun
from stepclock.base.errors import StepclockError
from stepclock.base.results import Row
from stepclock.render.html.blocks import Page, Part, Tile
from stepclock.render.palette import BUCKETS, TITLES
from stepclock.render.text import MISSING, ms, percent


def verdict_page(run: PageRun, job: Mapping[str, Any]) -> Page:
    found = run.result(split)
    warnings = list(found.warnings)
    usual = "needs --model" if run.analysis.is_inference else None if found.step_source else "needs steps"
    mfu_tile = Tile("mfu", "MFU", MISSING, note=usual or "needs --model, --batch and --seq")
    if job or (run.analysis.manifest or {}).get("model"):
        try:
            utilisation = mfu.result(run.analysis, **job)
            mfu_tile = _mfu_tile(utilisation.rows)
            skipped = {"recompute_assumed", *(warning.code for warning in warnings)}  # the page shows no HFU
            warnings += [warning for warning in utilisation.warnings if warning.code not in skipped]
        except StepclockError as error:
            if job:  # the user asked for it
                raise
            mfu_tile.note = str(error)
    return Page(
        title=found.run,
        heading=words.heading(found),
        verdict=words.verdict(found),
        tiles=[_time_tile(found), mfu_tile, _comm_tile(found), _idle_tile(run, found)],
        split=[Part(bucket, TITLES[bucket], found.mean_ns(bucket)) for bucket in BUCKETS],
        split_sql=found.means.sql,
        findings=[vars(finding) | {"prediction": prediction(finding)} for finding in found.findings],
        finding_notes=_advice_notes(found.advice) if found.advice else [],
        warnings=warnings,
    )


def _advice_notes(advice: Advice) -> list[str]:
    return [clock_note(advice), *closing_notes(advice)] if advice.findings else closing_notes(advice)


def _time_tile(found: Split) -> Tile:
    times, wall = found.step_times, ms(found.mean_ns("wall"))
    if not times:
        return Tile("time", f"{found.clock.upper()} window", wall, "ms", "first to last work")
    if len(times) == 1 and times[0]["steps"] * len(found.rows) == 1:
        notes = ["one step"]
    elif len(times) == 1:
        notes = [f"median {ms(times[0]['median_ns'])}, p95 {ms(times[0]['p95_ns'])}"]
    else:
        notes = [f"median {words.kind_name(kind)} {ms(kind['median_ns'])}" for kind in times]
    if found.unprofiled_step_ns:
        notes.append(f"unprofiled {ms(found.unprofiled_step_ns)}")
    return Tile("time", "Step time", wall, "ms", ", ".join(notes))


def _mfu_tile(rows: list[Row]) -> Tile:
    totals = [row for row in rows if row["part"] == "total"]
    rate = f"{fmean(row['tflops'] or 0 for row in totals):,.4g} TFLOP/s a rank"
    clocks = " or ".join(sorted({row["clock"] for row in totals}))
    if any(row["mfu"] is None for row in totals):
        return Tile("mfu", "MFU", MISSING, note=f"{rate}; needs --peak-tflops")
    return Tile("mfu", "MFU", percent(fmean(row["mfu"] for row in totals)), note=f"{rate}, {clocks} clock")


def _comm_tile(found: Split) -> Tile:
    exposed, hidden = found.mean_ns("comm"), found.mean_ns("comm_overlapped")
    note = f"{percent(hidden, hidden + exposed)} of {ms(hidden + exposed)} ms is hidden"
    return Tile("comm", "Exposed comm", ms(exposed), "ms", note if hidden + exposed else "no communication")


def _idle_tile(run: PageRun, found: Split) -> Tile:
    causes = idle_of(run).causes.rows
    note = f"largest cause: {causes[0]['cause'].replace('_', ' ')}, {percent(causes[0]['share'])}" if causes else ""
    return Tile("idle", "Idle", ms(found.mean_ns("idle")), "ms", note)
