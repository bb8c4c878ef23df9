"""The page's sections on ranks and steps, and on where in the model the time goes."""

from stepclock.attribute.decompose import words
from stepclock.attribute.decompose.api import GroupedSplit, split, split_by, step_means
from stepclock.attribute.decompose.heat_map import MOST_CELLS, MOST_HALF, heat_map, joins_steps, step_labels
from stepclock.attribute.page_run import MOST_LETTERS, MOST_ROWS, PageRun, cut_note
from stepclock.attribute.places.graphs import graph_note, graph_warnings, is_mostly_unmatched
from stepclock.attribute.places.layers import layer_warnings
from stepclock.base.results import Result, Row
from stepclock.render.html import charts
from stepclock.render.html.blocks import Column, Figure, Section, Table
from stepclock.render.names import device_labels
from stepclock.render.palette import bucket_times

_MOST_LYING_BARS = 16
_MOST_UPRIGHT_BARS = 1_000
_MOST_CATEGORIES = 9
_PHASES = ("forward", "recompute", "backward", "optimizer", None, "idle")


def add_steps(section: Section, run: PageRun) -> None:
    steps, ranks = split_by(run.analysis, "step"), run.result(split).rank_means
    if len(steps.rows) == 1:
        section.summary = "One step of one rank has nothing to be compared with."
        return
    section.summary = words.steps_verdict(steps)
    most = MOST_CELLS // len(ranks.rows)
    section.blocks = [
        heat_map(step_means(run.analysis, most, by_rank=True), step_means(run.analysis, most).rows),
        _rank_bars(ranks, run.unit)
        if len(ranks.rows) > 1
        else _step_bars(step_means(run.analysis, _MOST_UPRIGHT_BARS)),
    ]


def _parts(rows: list[Row]) -> list[charts.Stack]:
    return charts.by_bucket([bucket_times(row) for row in rows])


def _rank_bars(ranks: Result, unit: str) -> Figure:
    labels = list(device_labels([(row["rank"], row["device"]) for row in ranks.rows]).values())
    is_upright = len(labels) > _MOST_LYING_BARS
    return Figure(
        id="rank-split",
        title="The split of each rank",
        caption="The mean over its steps.",
        sql=ranks.sql,
        is_half=len(labels) <= MOST_HALF,
        height=min(charts.bar_height(len(labels)), 300 if is_upright else 460),
        **charts.stacked(labels, _parts(ranks.rows), unit, "rank", upright=is_upright),
    )


def _step_bars(steps: Result) -> Figure:
    labels = step_labels(steps.rows)
    is_upright = len(labels) > _MOST_LYING_BARS // 2
    return Figure(
        id="step-split",
        title="The split of each step",
        caption="A bar is the mean of several steps." * joins_steps(steps.rows),
        sql=steps.sql,
        is_half=len(labels) <= MOST_HALF,
        height=260 if is_upright else charts.bar_height(len(labels)),
        **charts.stacked(labels, _parts(steps.rows), "ms", "step", upright=is_upright),
    )


def add_model(section: Section, run: PageRun) -> None:
    section.summary = "Each instant counts once, for the work that holds it, so these add up to the wall clock."
    section.blocks = [_categories(split_by(run.analysis, "category"), run.unit)]
    ops, layers, sources = (split_by(run.analysis, by) for by in ("op", "layer", "source"))
    if not _has_no_groups(ops):
        section.blocks += [_phases(split_by(run.analysis, "phase").means, run.unit), _ops(ops.means, run.unit)]
    elif not is_mostly_unmatched(ops.graphs):
        section.notes = [f"Phases and ops need the host's events: {run.analysis.how_to_record('host_ops')}."]
    if layers.layers:
        section.blocks.append(_layers(layers, run.unit))
        section.notes += [f"{warning}." for warning in layer_warnings(run.analysis, layers.layers)]
    if not _has_no_groups(sources):
        section.blocks.append(_sources(sources, run.unit))
    section.notes += filter(None, [graph_note(ops.graphs)])
    section.notes += [f"{warning}." for warning in graph_warnings(ops.graphs)]


def _has_no_groups(groups: GroupedSplit) -> bool:
    return all(row[groups.by] in (None, "idle") for row in groups.rows)


def _categories(categories: GroupedSplit, unit: str) -> Figure:
    shown = {name: row for name, row in words.largest_groups(categories, _MOST_CATEGORIES) if row["wall_ns"]}
    return Figure(
        id="categories",
        title="By category",
        sql=categories.means.sql,
        is_half=True,
        height=charts.bar_height(len(shown)),
        **charts.stacked(list(shown), _parts(list(shown.values())), unit),
    )


def _phases(phases: Result, unit: str) -> Figure:
    rows = sorted((row for row in phases.rows if row["wall_ns"]), key=lambda row: _PHASES.index(row["phase"]))
    return Figure(
        id="phases",
        title="By phase",
        sql=phases.sql,
        is_half=True,
        height=charts.bar_height(len(rows) + 3),
        **charts.stacked([row["phase"] or "unknown" for row in rows], _parts(rows), unit),
    )


def _ops(ops: Result, unit: str) -> Table:
    rows = [row | {"op": (row["op"] or "(no op)")[:MOST_LETTERS]} for row in ops.rows if row["op"] != "idle"]
    return Table(
        id="op-table",
        title="By op",
        caption="The op as the model calls it. Backward work counts for its forward op." + cut_note(len(rows)),
        sql=ops.sql,
        columns=[Column("op", "op", "name"), *_time_columns(unit)],
        rows=rows[:MOST_ROWS],
    )


def _layers(layers: GroupedSplit, unit: str) -> Figure:
    rows = sorted((row for row in layers.means.rows if row["layer"] is not None), key=lambda row: row["layer"])
    return Figure(
        id="layers",
        title="By layer",
        caption=words.layers_verdict(layers),
        sql=layers.means.sql,
        height=240,
        **charts.stacked([row["layer"] for row in rows], _parts(rows), unit, "layer", upright=True),
    )


def _sources(sources: GroupedSplit, unit: str) -> Table:
    rows = [
        row | {"source": words.group_name(row, sources)[-MOST_LETTERS:]}
        for row in sources.means.rows
        if row["source"] != "idle"
    ]
    return Table(
        id="source-table",
        title="By source",
        caption="The innermost frame of model code. Backward work counts for its forward's." + cut_note(len(rows)),
        sql=sources.means.sql,
        columns=[Column("source", "source", "name"), *_time_columns(unit)],
        rows=rows[:MOST_ROWS],
    )


def _time_columns(unit: str) -> list[Column]:
    return [
        Column("mostly", "mostly", "bucket"),
        Column("kernels", "kernels", "count"),
        Column("wall_ns", unit, "ms"),
        Column("share", "of the wall clock", "share"),
    ]
