"""`stepclock.decompose`, and its results."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from string import Template
from typing import Literal, Unpack, get_args

from stepclock.attribute.advise.results import MOST_TOGETHER, Advice
from stepclock.attribute.analysis import Analysis, RunResult, Source, opened
from stepclock.attribute.decompose.results import Split as Split
from stepclock.attribute.decompose.stored import stored_split
from stepclock.attribute.options import Options
from stepclock.attribute.places.graphs import graph_share, graph_warnings, is_mostly_unmatched
from stepclock.attribute.places.layers import layer_counts, layer_outliers, layer_warnings
from stepclock.attribute.places.sources import forward_classes
from stepclock.base.errors import StepclockError
from stepclock.base.imports import import_expected
from stepclock.base.results import Result, Row, returns_frame
from stepclock.base.warnings import Notice
from stepclock.ingest.formats.format import Recordable
from stepclock.queries.catalog import sql_beside

Grouping = Literal["step", "category", "phase", "op", "module", "annotation", "layer", "source"]

# What a trace must hold for a grouping to say anything.
_NEEDS: dict[str, tuple[str, Recordable]] = {
    "phase": ("host ops", "host_ops"),
    "op": ("host ops", "host_ops"),
    "module": ("module calls", "modules"),
    "annotation": ("annotations around its launches", "annotations"),
    "source": ("Python frames of model code", "stacks"),
}
_FROM_CAPTURES = ("phase", "op", "module", "layer", "source")  # for the work in a CUDA graph
_RANK_SPLIT = "SELECT * EXCLUDE (run, weight) FROM rank_split ORDER BY rank, device"
_FOR_THE_ADVICE = ("_split", "warnings", "_report_steps", "_own_times", "_idle_parts", "_costed_ops", "_costed_classes")
_MEANS = ("step_times", "means", "rank_means")
_sql = sql_beside(__file__)


@dataclass(kw_only=True)
class GroupedSplit(RunResult):
    """A row for each rank, device and group."""

    by: Grouping
    means: Result  # each group, as the mean over ranks
    graphs: Row | None = None  # the share of GPU time in CUDA graphs, and the share of that which matched a capture
    layers: list[Row] = field(default_factory=list)  # by layer: how many each rank has, and whether they are inferred
    outliers: list[Row] = field(default_factory=list)  # by layer: those that stand out from their like
    classes: dict[str, str] = field(default_factory=dict)  # by source: the module class of each `forward`


def _without_advice(source: Source, *, by: Grouping | None = None, **options: Unpack[Options]) -> Result:
    if by is not None:
        return decompose.result(source, by=by, **options)
    with opened(source, options, with_args=False) as analysis:
        return analysis.query(_RANK_SPLIT)


@partial(returns_frame, only_rows=_without_advice)
def decompose(source: Source, *, by: Grouping | None = None, **options: Unpack[Options]) -> Split | GroupedSplit:
    """The wall clock of each rank and device as attention, compute, exposed comm, memory and idle."""
    if by is not None and by not in get_args(Grouping):
        raise StepclockError(f"--by takes one of {', '.join(get_args(Grouping))}, not {by!r}")
    with opened(source, options, with_args=False) as analysis:
        return (stored_split(analysis) or split(analysis)) if by is None else split_by(analysis, by)


def split(analysis: Analysis) -> Split:
    session = analysis.session
    has_peers = session.column("SELECT count(DISTINCT rank) > 1 FROM _members")[0]
    with session.expecting(*_FOR_THE_ADVICE, *["_arrivals"] * has_peers, *["_costs_of"] * analysis.has_shapes):
        # All else then waits for one statement after another, up to `_kernels`. That leaves a core for imports.
        session.wait_for("_surroundings")
        session.release("_around")
        from stepclock.attribute.advise.api import advice_for

        session.wait_for("_phases")
        import_expected()
        analysis.require_work()
        session.release("_work", "_marker_owners", "_surroundings", "_placed_work", "_phases")
        try:  # first, since most of it need not wait for the sweep
            advice, failures = advice_for(analysis, next_queries=[_RANK_SPLIT, *map(_sql, _MEANS)]), []
        except StepclockError as error:  # as when its replay does not fit in memory; the split stands without it
            advice, failures = None, [Notice("no_advice", f"there is no advice: {error}")]
        return _split(analysis, advice, failures)


def _split(analysis: Analysis, advice: Advice | None, failures: list[Notice]) -> Split:
    session = analysis.session
    found = analysis.query(_RANK_SPLIT)
    found.warnings += failures
    step_times, means, rank_means = (session.query(_sql(name)) for name in _MEANS)
    unprofiled_ns = analysis.unprofiled_step_ns
    profiled_ns = next(row["mean_ns"] for row in means.rows if row["part"] == "wall")
    return Split(
        **vars(found),
        gpu=analysis.gpu,
        step_source=analysis.step_source,
        step_times=step_times.rows,
        means=means,
        rank_means=rank_means,
        catch_all_share=analysis.catch_all_share,
        outliers=session.rows(_sql("outliers")) if len(found.rows) > 2 else [],
        findings=advice.findings[:MOST_TOGETHER] if advice else [],
        advice=advice,
        unprofiled_step_ns=unprofiled_ns,
        profiler_overhead_ns=max(0, round(profiled_ns - unprofiled_ns)) if unprofiled_ns else None,
    )


def split_by(analysis: Analysis, by: Grouping) -> GroupedSplit:
    if by == "step":
        return _by_step(analysis)
    keys = "category, bucket" if by == "category" else by
    order = keys if by == "layer" else f"wall_ns DESC, {keys}"
    found = analysis.query(f"SELECT * EXCLUDE (run, weight) FROM split_by_{by} ORDER BY rank, device, {order}")
    graphs = graph_share(analysis) if by in _FROM_CAPTURES else None
    if by in _NEEDS and all(row[by] in (None, "idle") for row in found.rows) and not is_mostly_unmatched(graphs):
        lack = f"{_NEEDS[by][0]}: {analysis.how_to_record(_NEEDS[by][1])}"
        found.warnings.append(Notice("no_groups", f"no work has a known {by}, because the trace has no {lack}"))
    means = analysis.session.query(Template(_sql("means_by")).safe_substitute(trait=by, keys=keys))
    groups = GroupedSplit(**vars(found), by=by, means=means, graphs=graphs)
    if by == "source":
        groups.classes = forward_classes(analysis)
    if by == "layer":
        groups.layers, groups.outliers = layer_counts(analysis), layer_outliers(analysis)
        groups.warnings += layer_warnings(analysis, groups.layers)
    else:
        groups.warnings += graph_warnings(graphs)
    return groups


def step_means(analysis: Analysis, most: int, *, by_rank: bool = False) -> Result:
    """At most `most` rows, or so many for each rank and device."""
    keys = "rank, device, position" if by_rank else "position"
    return analysis.session.query(Template(_sql("step_means")).safe_substitute(keys=keys, most=max(most, 1)))


def _by_step(analysis: Analysis) -> GroupedSplit:
    found = analysis.query("SELECT * EXCLUDE (run) FROM step_split ORDER BY rank, device, cycle, step")
    if not found.rows:
        if analysis.options.get("window") == "gpu":
            raise StepclockError("--by step needs steps: leave out --window gpu")
        raise StepclockError(f"{analysis.run} has no steps: give --step-marker REGEX or --step-count N")
    return GroupedSplit(**vars(found), by="step", means=step_means(analysis, len(found.rows)))
