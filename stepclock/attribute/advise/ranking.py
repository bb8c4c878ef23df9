"""Which of the fixes that apply are worth saying, and in what order."""

from dataclasses import dataclass

from stepclock.attribute.advise.pricing import Pricing
from stepclock.attribute.advise.results import LEAST_SHARE, MOST_TOGETHER, Remainder
from stepclock.attribute.advise.search import Candidate
from stepclock.attribute.analysis import Analysis
from stepclock.render.text import ms

_LIKE_SAVING = 0.8  # a stall whose fix saves this share of a symptom's is taken for its cause
_LARGE_SHARE = 0.15  # of the step


@dataclass(frozen=True)
class Ranking:
    """Each list has the largest saving first."""

    advised: list[Candidate]
    options: list[Candidate]
    top: list[Candidate]  # the first few of `advised`, less any that adds nothing to those before it
    later: list[Candidate]  # worth it only after `top`


def ranked(found: list[Candidate], pricing: Pricing) -> Ranking:
    least_ns = LEAST_SHARE * pricing.wall_ns
    found = sorted(found, key=pricing.saved_ns, reverse=True)
    worthwhile = [fix for fix in found if pricing.saved_ns(fix) > least_ns]
    # TF32 is the first step away from fp32. Going on to 16 bits is then a further choice. Even with TF32 on, a few
    # tiny products run without it, such as RoPE's.
    lacks_tf32 = any(fix.fix.finding == "fp32_matmul" and fix.evidence.time_ns > least_ns for fix in found)
    apart = {"bf16"} if lacks_tf32 else set()
    options = [fix for fix in found if fix.fix.is_option or fix.fix.finding in apart]

    def is_explained(symptom: Candidate) -> bool:
        return symptom.fix.role == "symptom" and any(
            pricing.saved_ns(stall) > _LIKE_SAVING * pricing.saved_ns(symptom)
            and pricing.saved_ns(symptom, after=[stall]) < (1 - _LIKE_SAVING) * pricing.saved_ns(symptom)
            for stall in worthwhile
            if stall.fix.role == "stall"
        )

    advised = [fix for fix in worthwhile if fix not in options and not is_explained(fix)]
    top: list[Candidate] = []
    for fix in advised[:MOST_TOGETHER]:
        if pricing.saved_ns(fix, after=top) > least_ns / 4:
            top.append(fix)
    # Work that the GPU does while it waits for the host costs nothing until the host is mended, and the reverse.
    hidden = [fix for fix in found if fix not in advised + options and fix.evidence.time_ns > least_ns]
    later = [fix for fix in hidden if top and pricing.saved_ns(fix, after=top) > least_ns]
    later.sort(key=lambda fix: pricing.saved_ns(fix, after=top), reverse=True)
    return Ranking(advised, [fix for fix in options if fix in worthwhile], top, later)


def remainders(analysis: Analysis, ranking: Ranking, pricing: Pricing) -> list[Remainder]:
    """Exposed comm and idle time, where they are large and their fixes save under half of them."""
    step = pricing.traced_step
    profiler_ns = max(analysis.mean_step_ns - pricing.wall_ns, 0)
    comm_ns, idle_ns = step["comm_ns"], step["idle_ns"] - profiler_ns

    def is_left(time_ns: float, *commands: str) -> bool:
        fixes = [fix for fix in ranking.advised if fix.fix.shown_by in commands]
        return time_ns > _LARGE_SHARE * pricing.wall_ns and time_ns > 2 * (pricing.wall_ns - pricing.step_ns(fixes))

    left = []
    # A stage's pauses under a posted receive count as comm, and the fixes for idle time remove those too. So together
    # the fixes must save all of the idle time, and half of the comm.
    if is_left(comm_ns, "comm", "stragglers") and is_left(comm_ns + 2 * idle_ns, "comm", "stragglers", "idle"):
        reason = "`stepclock comm` shows how much is transfer, and how much is waiting for other ranks"
        if step["compute_ns"] < comm_ns:
            compute = f"only {ms(step['compute_ns'])} ms of" if step["compute_ns"] else "no"
            reason = f"{compute} compute could hide it, and {reason}"
        left.append(Remainder("comm", round(comm_ns), reason))
    if is_left(idle_ns, "idle", "stragglers"):
        left.append(Remainder("idle", round(step["idle_ns"]), "`stepclock idle` shows its causes"))
    return left
