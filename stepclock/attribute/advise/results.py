"""What `advise` returns."""

from dataclasses import dataclass

from stepclock.attribute.analysis import RunResult

LEAST_SHARE = 0.02  # of the step: a smaller saving is lost in the noise between runs
MOST_TOGETHER = 3


@dataclass(frozen=True)
class Place:
    """Where a fix applies. Figures are for the mean step."""

    place: str | None  # an op with its shape, a chain of ops, a call or an annotation
    source: str | None  # the line of model code, where the trace has stacks
    time_ns: int
    count: float  # of kernels or calls
    bytes: int | None
    detail: str | None


@dataclass(frozen=True)
class Finding:
    """One fix, priced. Times are for the mean step, without the profiler."""

    finding: str  # its name, which stays the same when the wording changes
    title: str
    wall_ns: int
    predicted_ns: int  # after this fix alone
    saved_ns: int
    low_ns: int  # the range of `predicted_ns`
    high_ns: int
    evidence: str
    where: str
    remedy: str
    caution: str  # what else the fix changes; may be empty
    command: str  # that shows more
    time_ns: int  # the same as `saved_ns`
    places: list[Place]  # the evidence as data: where it applies most


@dataclass(frozen=True)
class Together:
    """The top fixes, all at once."""

    findings: list[str]
    predicted_ns: int
    saved_ns: int
    low_ns: int
    high_ns: int


@dataclass(frozen=True)
class Remainder:
    """A large part of the step that the fixes mostly leave as it is."""

    bucket: str  # comm or idle
    time_ns: int  # in the trace
    reason: str


@dataclass(kw_only=True)
class Advice(RunResult):
    """A row for each fix, with the largest saving first."""

    wall_ns: int  # the step without the profiler
    wall_low_ns: int  # its range, where it is an estimate
    wall_high_ns: int
    wall_source: str  # manifest where that was measured, else estimate
    profiled_ns: int  # the step in the trace
    has_steps: bool  # else all times are for the whole window
    findings: list[Finding]  # the rows, with their evidence as data
    options: list[Finding]  # choices about the model's precision, which are no mistakes
    together: Together | None
    later: list[Finding]  # fixes that pay only once the top ones are made, priced from the step that those give
    remainders: list[Remainder]
    notes: list[str]  # for inference: what a larger batch would give, and the part that is furthest from its limit
    command: str  # that gives this advice
    unexplained_ns: int  # idle time whose cause the trace does not show
