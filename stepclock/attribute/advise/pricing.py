"""The step that some fixes would give, and its range."""

from collections.abc import Sequence
from dataclasses import replace

from stepclock.attribute.advise.clock import Clock
from stepclock.attribute.advise.fixes import FIXES
from stepclock.attribute.advise.fixes.fix import Evidence, Place
from stepclock.attribute.advise.search import Candidate
from stepclock.attribute.analysis import Analysis
from stepclock.attribute.replay.sample import Sample
from stepclock.base.results import Row
from stepclock.queries.catalog import sql_beside

_sql = sql_beside(__file__)

_STEP_DOUBT = 0.03  # of any prediction: steps vary, and a GPU's clock follows its load
_STALLS = ("data_loading", "allocator", "compile", "gc")


class Pricing:
    def __init__(self, analysis: Analysis, sample: Sample, causes: dict[str, Row]) -> None:
        """`causes` has the rows of idle_causes.sql."""
        self._rare_ns = float(sum(row["rare_ns"] for cause, row in causes.items() if cause in _STALLS))
        measured_ns, profiled_ns = (
            time_ns and max(time_ns - self._rare_ns, time_ns / 2)
            for time_ns in (analysis.unprofiled_step_ns, analysis.mean_step_ns)
        )
        (self.traced_step,) = analysis.session.rows(_sql("mean_step"))
        self.clock = Clock(sample, measured_ns, profiled_ns, has_shapes=analysis.has_shapes)
        self._work_ns = max(sample.gpu_ns(), 1)
        self._known: dict[tuple[frozenset[Candidate], int], float] = {}
        self.wall_ns = self.step_ns([])
        noise = 0 if measured_ns else _STEP_DOUBT
        self.wall_range_ns = self.step_ns([], -1) * (1 - noise), self.step_ns([], 1) * (1 + noise)

    def step_ns(self, fixes: Sequence[Candidate], side: int = 0) -> float:
        """`side` is -1 for the best case and 1 for the worst."""
        key = frozenset(fixes), side
        if key not in self._known:
            edits = [edit for fix in fixes for edit in fix.edits[1 + side]]
            replayed = self.clock.step_ns(edits, side) + self._rare_ns
            least_ns = min(replayed / 100, self._work_ns)  # the direct savings may overlap
            self._known[key] = max(replayed - sum(fix.direct_ns[1 + side] for fix in fixes), least_ns)
        return self._known[key]

    def saved_ns(self, fix: Candidate, after: Sequence[Candidate] = ()) -> float:
        return self.step_ns(after) - self.step_ns([*after, fix])

    def figures(self, fixes: Sequence[Candidate], after: Sequence[Candidate] = ()) -> dict[str, int]:
        low, expected, high = (self.step_ns([*after, *fixes], side) for side in (-1, 0, 1))
        high = min(high, self.step_ns(after, 1))  # a fix that turns out to cost time is undone
        return {
            "predicted_ns": round(expected),
            "saved_ns": round(self.step_ns(after)) - round(expected),
            "low_ns": round(min(low, expected) * (1 - _STEP_DOUBT)),
            "high_ns": round(max(high, expected) * (1 + _STEP_DOUBT)),
        }


def with_unreplayed_stalls(found: list[Candidate], causes: dict[str, Row]) -> list[Candidate]:
    """Two kinds of stall count by the idle time that they leave, since no edit removes them from the sample.

    Those are the ones that its typical steps lack, and those within another call, as when a launch loads its kernel.
    """
    by_finding = {candidate.fix.finding: candidate for candidate in found}
    for cause in set(_STALLS) & causes.keys():
        row, fix = causes[cause], FIXES[cause]
        saved_ns = row["rare_ns"] + (0 if cause in by_finding else row["sampled_ns"])
        if saved_ns > 0:
            place = Place(row["evidence"], None, round(saved_ns), 1, None, None)
            own = by_finding.get(cause) or Candidate(fix, Evidence(0, 1, [place], is_training=True))
            by_finding[cause] = replace(
                own,
                evidence=replace(own.evidence, time_ns=own.evidence.time_ns + saved_ns),
                direct_ns=(saved_ns, saved_ns, saved_ns * (1 - fix.host_doubt)),
            )
    return sorted(by_finding.values(), key=lambda candidate: candidate.fix.finding)
