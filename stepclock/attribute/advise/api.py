"""`stepclock.advise`."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import Unpack

from stepclock.attribute.advise.fixes import FIXES
from stepclock.attribute.advise.fixes.frameworks import REMEDIES, framework_of
from stepclock.attribute.advise.fixes.serving import LARGER_BATCH
from stepclock.attribute.advise.pricing import Pricing, with_unreplayed_stalls
from stepclock.attribute.advise.ranking import ranked, remainders
from stepclock.attribute.advise.results import Advice, Finding, Together
from stepclock.attribute.advise.search import Candidate, between_ranks, changing, sampling, searching
from stepclock.attribute.advise.server import server_of
from stepclock.attribute.analysis import Analysis, Source, opened
from stepclock.attribute.options import Options
from stepclock.attribute.serving.setup import Request
from stepclock.base.results import returns_frame
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import sql_beside
from stepclock.specs.models.sources import ModelSource
from stepclock.specs.rates import HardwareSource, good_rates

_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("finding", "title"), str),
    **dict.fromkeys(("wall_ns", "predicted_ns", "saved_ns", "low_ns", "high_ns"), int),
    **dict.fromkeys(("evidence", "where", "remedy", "caution"), str),
}
_sql = sql_beside(__file__)


@returns_frame
def advise(
    source: Source,
    *,
    hardware: HardwareSource | None = None,
    model: ModelSource | None = None,
    layers: int | None = None,
    batch: int | None = None,
    context: int | None = None,
    **options: Unpack[Options],
) -> Advice:
    """The fixes that would save over 2% of the step, each with the step that it would give.

    `hardware` is a hardware.yaml, whose measured rates replace those taken from the GPU's specification.
    `model` to `context` are for inference, as in `serving`.
    """
    job = Request(model=model, layers=layers, batch=batch, context=context)
    with opened(source, options, with_args=False) as analysis:
        return advice_for(analysis, hardware, job)


def advice_for(
    analysis: Analysis,
    hardware: HardwareSource | None = None,
    job: Request | None = None,
    next_queries: Sequence[str] = (),
) -> Advice:
    """`next_queries` are those that the caller will ask, within its own `Session.expecting`."""
    job = job or Request()
    analysis.require_work()
    with sampling(analysis, hardware) as sample, server_of(analysis, job) as server:
        with searching(analysis, list(FIXES.values())) as found:
            causes = {row["cause"]: row for row in analysis.session.rows(_sql("idle_causes"))}
            pricing = Pricing(analysis, sample, causes)
        found += between_ranks(analysis, sample)
        larger_batch = changing(analysis, [LARGER_BATCH]) if server.engine else []
        (has_lost_work,) = analysis.session.column("SELECT has_lost_work FROM _sampled_traits")
        notes, in_use = server.notes(), server.in_use()
        own_warnings = _what_is_missing(analysis, hardware, has_model=server.has_model) + server.warnings
    with analysis.session.expecting(queries=[*analysis.queries_for_notes, *next_queries]):  # replays take one core
        found = found if analysis.on_cpu else with_unreplayed_stalls(found, causes)
        ranking = ranked(server.adapted(found, in_use), pricing)
    finding = partial(_finding, analysis, job, pricing)
    findings, top = [finding(fix) for fix in ranking.advised], ranking.top
    left = [] if analysis.on_cpu else remainders(analysis, ranking, pricing)
    unexplained_ns = round(causes["unknown"]["sampled_ns"]) if "unknown" in causes else 0
    said = [note for topic, note in notes.items() if topic not in {each.finding for each in findings}]
    for batch in larger_batch:
        said = server.batch_notes(batch.evidence, pricing.step_ns([batch]) / pricing.wall_ns) + said
    if has_lost_work:  # the GPU only seems to be idle
        left, unexplained_ns = [part for part in left if part.bucket != "idle"], 0
        said.append("The trace lacks kernels, so idle time was not judged.")
    if analysis.on_cpu:
        said.append("On the host's clock, only recomputation, gc, exposed comm and stragglers are judged.")
    return Advice(
        list(_COLUMNS),
        [{name: getattr(each, name) for name in _COLUMNS} for each in findings],
        analysis.warnings + own_warnings,
        _COLUMNS,
        run=analysis.run,
        clock="cpu" if analysis.on_cpu else "gpu",
        wall_ns=round(pricing.wall_ns),
        wall_low_ns=round(pricing.wall_range_ns[0]),
        wall_high_ns=round(pricing.wall_range_ns[1]),
        wall_source=pricing.clock.source,
        profiled_ns=round(analysis.mean_step_ns),
        has_steps=analysis.has_steps,
        findings=findings,
        options=[finding(fix) for fix in ranking.options],
        together=Together([fix.fix.finding for fix in top], **pricing.figures(top)) if len(top) > 1 else None,
        later=[finding(fix, after=top) for fix in ranking.later],
        remainders=left,
        notes=said,
        command=shlex.join(["stepclock", "advise", *analysis.same_source]),
        unexplained_ns=unexplained_ns,
    )


def _finding(
    analysis: Analysis, job: Request, pricing: Pricing, candidate: Candidate, after: Sequence[Candidate] = ()
) -> Finding:
    fix, places = candidate.fix, candidate.evidence.places
    words, figures = fix.words(candidate.evidence), pricing.figures([candidate], after)
    saves_launches = not fix.role and fix.shown_by != "comm" and figures["saved_ns"] > 1.2 * candidate.evidence.time_ns
    is_under_comm = (
        fix.finding == "launch" and figures["saved_ns"] > pricing.traced_step["idle_ns"] + 0.01 * pricing.wall_ns
    )
    named = (" at ".join(filter(None, [place.place, place.source]))[:200] for place in places[:3] if place.place)
    command, *flags = fix.shown_by.split()
    if command == "serving":
        flags += job.flags()
    return Finding(
        finding=fix.finding,
        title=words.title,
        wall_ns=round(pricing.step_ns(after)),
        **figures,
        evidence=f"{words.evidence}."
        + " The time to launch them is saved too." * saves_launches
        + " Some of the gaps between them lie under comm or copies, and are not shown as idle." * is_under_comm,
        where="; ".join(dict.fromkeys(named)),
        remedy=REMEDIES[framework_of(analysis)].get(fix.finding, words.remedy),
        caution=words.caution,
        command=shlex.join(["stepclock", command, *analysis.same_source, *flags]),
        time_ns=figures["saved_ns"],
        places=places,
    )


def _what_is_missing(analysis: Analysis, hardware: HardwareSource | None, *, has_model: bool) -> list[Notice]:
    if analysis.on_cpu:
        return []
    if good_rates(analysis.gpu, hardware) is None:
        cause = f"no rates are on record for {analysis.gpu}" if analysis.gpu else "the trace does not name its GPU"
        text = (
            f"{cause}, so precision and alignment are not judged: "
            "`stepclock advise` takes them from --hardware FILE, which `stepclock collect calibrate` writes"
        )
        return [Notice("unknown_gpu", text)]
    if not has_model and not analysis.session.column("SELECT count(shape) FROM _sampled_work")[0]:
        text = f"no work has known shapes, so savings in kernels are rougher: {analysis.how_to_record('shapes')}"
        return [Notice("no_shapes", text)]
    return []
