"""Which ranks and steps stand for a run."""

from itertools import groupby, pairwise
from operator import itemgetter
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stepclock.attribute.analysis import Analysis
from stepclock.base.results import Row
from stepclock.queries.catalog import sql_beside

_sql = sql_beside(__file__)

_USUAL_STEPS = 3
_MOST_STEPS = 16  # more than usual are taken where steps differ so much that a few cannot stand for all
_TYPICAL = 0.05  # how far the sample's mean step may be from the run's
_SLOW = 1.25  # times the median step
_USUAL_RANKS = 4
_MOST_RANKS = 8  # with stragglers, which need enough others to be compared with
_MOST_STAGES = 32  # a pipeline is taken whole, up to this many ranks
_ENOUGH_KERNELS = 20_000  # fewer steps are taken where they would hold more
_COLUMNS = ("trace_id", "rank", "device", "step", "start_ns", "end_ns", "host_start_ns", "host_end_ns")
_step_key = itemgetter("trace_id", "device", "step")


class Choice(NamedTuple):
    steps: list[Row]  # one for each sampled step and device
    reaches_end: bool  # of their trace


def choose(analysis: Analysis) -> Choice:
    kernels = {row["rank"]: row["kernels"] for row in analysis.session.rows(_sql("ranks"))}
    ranks = list(kernels) if len(kernels) <= _USUAL_RANKS else _telling_ranks(analysis)
    if not analysis.has_steps:
        return Choice(analysis.session.rows(_sql("windows"), ranks=ranks), reaches_end=True)
    most = int(np.clip(_ENOUGH_KERNELS // max(sum(kernels[rank] for rank in ranks), 1), 1, _MOST_STEPS))
    rows = _typical_steps(analysis, analysis.session.rows(_sql("host_spans"), ranks=ranks), most)
    return Choice([{name: row[name] for name in _COLUMNS} for row in rows], rows[-1]["is_last"])


def every_step(analysis: Analysis) -> list[Row]:
    """All the chosen steps of all the chosen ranks, in the same form."""
    ranks = analysis.session.column(_sql("ranks"))
    return analysis.session.rows(_sql("host_spans" if analysis.has_steps else "windows"), ranks=ranks)


def _telling_ranks(analysis: Analysis) -> list[int]:
    """The slowest with its pipeline, any other stragglers, and an even spread of the rest."""
    candidates = analysis.session.rows(_sql("candidates"))
    ranks = [row["rank"] for row in candidates]
    pairs = [{row["one"], row["other"]} for row in analysis.session.rows(_sql("pipeline_peers"))]
    taken = {ranks[0]}
    while peers := {rank for pair in pairs if pair & taken for rank in pair - taken}.intersection(ranks):
        if len(taken | peers) > _MOST_STAGES:
            break
        taken |= peers
    stragglers = [row["rank"] for row in candidates if row["is_straggler"]]
    taken.update(stragglers[: _MOST_RANKS // 2 - 1])
    wanted = _MOST_RANKS if stragglers else _USUAL_RANKS
    rest = [rank for rank in ranks if rank not in taken]
    spread = np.linspace(0, len(rest) - 1, min(max(wanted - len(taken), 0), len(rest)))
    return sorted(taken.union(rest[round(place)] for place in spread))


def _typical_steps(analysis: Analysis, rows: list[Row], most: int) -> list[Row]:
    """Up to `most` steps in a row whose mean is near that of all. A step is a list of its devices' rows."""
    steps = [list(devices) for _, devices in groupby(rows, lambda row: (row["cycle"], row["step"]))]
    most_devices = max(map(len, steps))
    steps = _ordinary(analysis, [step for step in steps if len(step) == most_devices])
    walls = np.array([_wall_ns(step) for step in steps])
    # Steps that follow each other without a break share a number.
    unbroken = np.cumsum([0, *(not _follows(later[0], earlier[0]) for earlier, later in pairwise(steps))])
    most = min(most, int(np.bincount(unbroken).max()))

    stretches = []
    for count in range(min(_USUAL_STEPS, most), most + 1):
        means = sliding_window_view(walls, count).mean(axis=1)
        error = np.where(np.ptp(sliding_window_view(unbroken, count), axis=1) > 0, np.inf, abs(means - walls.mean()))
        stretches.append((error.min(), count, int(error.argmin())))
        if error.min() <= _TYPICAL * walls.mean():
            break
    _, count, first = min(stretches)
    return [row for step in steps[first : first + count] for row in step]


def _ordinary(analysis: Analysis, steps: list[list[Row]]) -> list[list[Row]]:
    """Without a lone slow step that nothing explains, and without a trace's first and last where others remain."""
    usual_ns = median(map(_wall_ns, steps))
    slow = [step for step in steps if _wall_ns(step) > _SLOW * usual_ns]
    # Only a slow step makes it worth waiting for the causes of idle time.
    traces = sorted({row["trace_id"] for step in slow for row in step})
    stalls = analysis.session.rows(_sql("stalled"), traces=traces) if slow else []
    stalled = {_step_key(row): row["stalled_ns"] for row in stalls}

    def is_stalled(step: list[Row]) -> bool:
        stalled_ns: int = max(stalled.get(_step_key(row), 0) for row in step)
        return _wall_ns(step) > _SLOW * usual_ns and stalled_ns > (_wall_ns(step) - usual_ns) / 2

    if len(slow) == 1 and not is_stalled(slow[0]):
        steps = [step for step in steps if step is not slow[0]]
    # The profiler's start slows the first step. Nothing follows the last, to show where its span on the host ends.
    if len(later := [step for step in steps if step[0]["previous_step"] is not None or is_stalled(step)]) >= 2:
        steps = later
    inner = [step for step in steps if not step[0]["is_last"] or is_stalled(step)]
    return inner if len(inner) >= (_USUAL_STEPS if steps[0][0]["has_marker"] else 1) else steps


def _wall_ns(step: list[Row]) -> float:
    return fmean(row["end_ns"] - row["start_ns"] for row in step)


def _follows(later: Row, earlier: Row) -> bool:
    return bool((later["trace_id"], later["previous_step"]) == (earlier["trace_id"], earlier["step"]))
