"""Finds the fixes that apply to a sample of steps, and what each would change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Place, fix_sql
from stepclock.attribute.advise.fixes.ranks import PIPELINE_BUBBLE, STRAGGLERS
from stepclock.attribute.analysis import Analysis
from stepclock.attribute.replay.choice import choose
from stepclock.attribute.replay.fetch import Columns, fetch_columns
from stepclock.attribute.replay.sample import Edit, Sample
from stepclock.base.results import Row
from stepclock.queries.catalog import sql_beside
from stepclock.specs.gpus import find_gpu
from stepclock.specs.rates import HardwareSource, good_rates
from stepclock.store.engine import literal

_sql = sql_beside(__file__)

_PINNED_SHARE = 0.8  # of the host link's rate, for a copy from pinned memory
_LEAST_BUBBLE_SHARE, _MOST_BUBBLE_SHARE = 0.25, 0.5  # of the bubble, that halving it saves once its costs are paid


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fix that applies. Each triple is for the best case, the expected one and the worst."""

    fix: Fix
    evidence: Evidence
    edits: Sequence[Sequence[Edit]] = ((), (), ())
    direct_ns: tuple[float, float, float] = (0, 0, 0)  # a saving that no replay of the sample shows


@contextmanager
def sampling(analysis: Analysis, hardware: HardwareSource | None) -> Iterator[Sample]:
    """A few typical steps. Within the block, the tables of views.sql hold them."""
    choice = choose(analysis)
    with sampled(analysis, choice.steps, hardware), analysis.session.expecting("_sampled_work"):
        sample = Sample(analysis, choice)
        syncs = [{"trace_id": trace_id, "event_id": event_id} for trace_id, event_id in sample.closing_syncs]
        with analysis.session.overriding({"_closing_syncs": _table(syncs, "trace_id BIGINT, event_id BIGINT")}):
            yield sample


@contextmanager
def sampled(analysis: Analysis, steps: list[Row], hardware: HardwareSource | None) -> Iterator[None]:
    """Within the block, the tables of views.sql hold these steps."""
    devices = Counter((row["rank"], row["device"]) for row in steps)
    rows = [
        {name: row[name] for name in ("trace_id", "rank", "device", "step", "host_start_ns", "host_end_ns")}
        | {"weight": 1 / devices[row["rank"], row["device"]] / len(devices)}
        for row in steps
    ]
    types = "trace_id BIGINT, rank INT, device INT, step INT, host_start_ns BIGINT, host_end_ns BIGINT, weight DOUBLE"
    with analysis.session.overriding({"_sampled_steps": _table(rows, types)} | _rates(analysis, hardware)):
        yield


def _table(rows: list[Row], types: str) -> str:
    return f" AS SELECT unnest({literal(rows)}::STRUCT({types})[], recursive := true)"


def _rates(analysis: Analysis, hardware: HardwareSource | None) -> dict[str, str]:
    """The settings of views.sql, in FLOPs and bytes a nanosecond. None are given where the GPU is not on record."""
    rates, gpu = None if analysis.on_cpu else good_rates(analysis.gpu, hardware), find_gpu(analysis.gpu)
    if rates is None:
        return {}

    def by_dtype(flop_s: dict[str, float]) -> str:
        return f"map({literal(list(flop_s))}::VARCHAR[], {literal([rate / 1e9 for rate in flop_s.values()])}::DOUBLE[])"

    numbers = {
        "memory": rates.memory_bytes_s and rates.memory_bytes_s / 1e9,
        "host_link": gpu and gpu.host_link_gb_s and _PINNED_SHARE * gpu.host_link_gb_s,
        "gpu_link": gpu and gpu.peer_link_gb_s,
        "kernel_ns": rates.least_kernel_s * 1e9,
    }
    # Hopper and the data-centre Blackwells, which are 9 and 10. The workstation cards, at 12, lack their instructions.
    (is_hopper,) = analysis.session.column(
        "SELECT coalesce(bool_and(gpu ILIKE '%nvidia%' AND regexp_matches(compute_capability, '^(9|10)\\.')), false) "
        "FROM devices"
    )
    fields = ", ".join(f"{name}: {literal(value)}::DOUBLE" for name, value in numbers.items())
    maps = f"gemm: {by_dtype(rates.gemm)}, attention: {by_dtype(rates.attention)}"
    return {"_rates": f"() AS {{{maps}, {fields}, has_newer_attention: {is_hopper}}}"}


def between_ranks(analysis: Analysis, sample: Sample) -> list[Candidate]:
    """The fixes for stragglers or a pipeline's bubble. To be called within `sampling`."""
    session = analysis.session
    if not session.column("SELECT bool_or(bucket = 'comm') FROM _sampled_kernels")[0]:
        return []
    if session.column("SELECT bool_or(is_straggler) FROM _own_times")[0]:
        return _stragglers(analysis, sample)  # the bubble's formula holds only for stages that are even
    return _bubble(analysis) if session.rows("FROM _sampled_comm WHERE parallelism = 'pp' LIMIT 1") else []


def changing(analysis: Analysis, fixes: Sequence[Fix]) -> list[Candidate]:
    """Those of the fixes that change something in the `sampled` steps."""
    with searching(analysis, fixes) as found:
        pass
    return found


@contextmanager
def searching(analysis: Analysis, fixes: Sequence[Fix]) -> Iterator[list[Candidate]]:
    """The same on the spare cores, during the block. The list is filled at its end."""
    session = analysis.session
    signs, is_training, has_lost_work = session.rows("FROM _sampled_traits")[0].values()
    if analysis.is_inference or session.column("SELECT _given_batch()")[0]:
        signs = [*(signs or ()), "inference"]
    by_finding = {
        fix.finding: fix
        for fix in fixes
        if (fix.on_cpu or not analysis.on_cpu)
        and not (has_lost_work and fix.role == "symptom")  # the GPU only seems to wait
    }
    session.query(_sql("changes"))
    inserts = [
        f"INSERT INTO fix_changes BY NAME SELECT '{finding}' AS finding, * FROM (\n{sql})"
        for finding, fix in by_finding.items()
        for sql in fix.queries(signs or ())
    ]
    found: list[Candidate] = []
    with session.expecting(queries=inserts):
        yield found
        for insert in inserts:
            session.query(insert)
    changes = fetch_columns(session, _sql("edits"))
    for row in session.rows(_sql("evidence")):
        fix, places = by_finding[row["finding"]], [Place(**place) for place in row["places"]]
        is_own = changes["finding"] == fix.finding
        own = {name: values[is_own] for name, values in changes.items()}
        edits = [_edit(own, 1 / fix.doubt, 0)], [_edit(own, 1, 0)], [_edit(own, fix.doubt, fix.host_doubt)]
        found.append(Candidate(fix, Evidence(row["time_ns"], row["count"], places, bool(is_training)), edits))


def _edit(changes: Columns, slowness: float, host_share_left: float) -> Edit:
    """A kernel gets slower only by the fix's `added_ns`, which the best case is spared, or in the worst case."""

    def rows(chosen: np.typing.NDArray[np.bool_], **columns: np.typing.ArrayLike) -> Columns:
        return {
            name: np.asarray(values)[chosen] for name, values in {"trace_id": changes["trace_id"], **columns}.items()
        }

    added_ns, kept = changes["added_ns"] * (slowness >= 1), changes["kept"]
    # NaN leaves a duration to the other fixes.
    new_ns = np.where(
        added_ns > 0, changes["old_ns"] + added_ns, np.minimum(changes["new_ns"] * slowness, changes["old_ns"])
    )
    if slowness < 1:
        new_ns = np.fmin(new_ns, changes["best_ns"])
    if slowness > 1:
        new_ns = np.fmax(new_ns, changes["worst_ns"])
    return Edit(
        work=rows(
            changes["event_id"] >= 0,
            event_id=changes["event_id"],
            dur_ns=new_ns,
            is_gone=new_ns == 0,
            is_hidden=changes["is_hidden"],
            is_graphed=changes["is_graphed"],
        ),
        host=rows(
            (changes["host_ns"] > 0) & (kept < 1),
            start_ns=changes["host_start_ns"],
            dur_ns=changes["host_ns"],
            kept=kept + (1 - kept) * host_share_left,
        ),
        syncs=rows(changes["sync_id"] >= 0, event_id=changes["sync_id"]),
    )


def _stragglers(analysis: Analysis, sample: Sample) -> list[Candidate]:
    """One for each cause, which mends all the ranks that have it."""
    found = []
    for row in analysis.session.rows(_sql("stragglers")):
        pairs = list(zip(row["ranks"], row["times"], strict=True))
        places = [Place(f"rank {rank}", None, round(excess_ns), 1, None, None) for rank, excess_ns in pairs[:5]]
        edits = [sample.like_the_others(rank) for rank in row["ranks"]]
        found.append(
            Candidate(STRAGGLERS[row["spent_on"]], Evidence(row["times"][0], len(pairs), places, True), [edits] * 3)
        )
    return found


def _bubble(analysis: Analysis) -> list[Candidate]:
    """Filling and draining takes (stages - 1) of (turns + stages - 1) turns, which no replay reorders.

    A turn is a stage's own time for a microbatch. What its host does under a posted receive is in no turn.
    """
    found = []
    for row in analysis.session.rows(fix_sql("pipeline")):
        stages, turns, microbatches = row["stages"], row["turns"], row["microbatches"]
        own_ns = max(analysis.mean_step_ns - row["usual_waiting_ns"], 0)
        turn_ns = min(own_ns / turns, analysis.mean_step_ns / (turns + stages - 1))
        bubble_ns = min(row["waiting_ns"], (stages - 1) * turn_ns)
        layout = f"{stages} {'interleaved ' * (turns > microbatches)}stages and {microbatches} microbatches"
        evidence = Evidence(bubble_ns, 1, [Place("sends and receives", None, round(bubble_ns), 1, None, layout)], True)
        shares = _MOST_BUBBLE_SHARE, (_LEAST_BUBBLE_SHARE + _MOST_BUBBLE_SHARE) / 2, _LEAST_BUBBLE_SHARE
        best, expected, worst = (share * bubble_ns for share in shares)
        found.append(Candidate(PIPELINE_BUBBLE, evidence, direct_ns=(best, expected, worst)))
    return found
