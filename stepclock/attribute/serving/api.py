"""`stepclock.serving`, and its result."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from stepclock.attribute.analysis import Analysis, RunResult, Source, opened
from stepclock.attribute.options import Options, without_window_advice
from stepclock.attribute.serving.fit import Fit, fit_of
from stepclock.attribute.serving.setup import Request, Served, Setup, served
from stepclock.base.errors import StepclockError
from stepclock.base.locations import PathLike
from stepclock.base.results import Result, Row, returns_frame
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import sql_beside

PARTS = ("attention", "experts", "gemm", "comm", "sampling", "draft", "rest", "launch_gaps", "scheduler")
LIMITED_PARTS = ("attention", "experts", "gemm")

_sql = sql_beside(__file__)
_BANDS = """SELECT * EXCLUDE (run) FROM serving_bands
ORDER BY rank, list_position(['prefill', 'mixed', 'decode'], kind), band"""
# Ranks that share a model run the same steps, so each step counts once, with its mean over them.
_STEPS = """SELECT kind, cycle, step, requests, tokens, kv_tokens, avg(wall_ns) AS wall_ns, avg(floor_ns) AS floor_ns
FROM serving_steps
GROUP BY ALL
ORDER BY cycle, step, kind, requests, tokens, kv_tokens"""
_HOST_BOUND = 0.2  # of the step in gaps, from which the profiler's own cost matters


@dataclass(frozen=True)
class HeldUp:
    """What prompts cost the requests that were decoding in the same steps."""

    steps: int  # mixed steps, on a rank
    delay_ns: int  # how much longer one is than a step that only decodes as many requests
    longest_ns: int
    share: float  # those delays, of all the time that requests spent in steps that decode


@dataclass(kw_only=True)
class Serving(RunResult):
    """A row for each rank, kind and band of batch sizes."""

    gpu: str | None
    setup: Setup | None  # None without a model
    fits: list[Fit]
    held_up: HeldUp | None
    _steps: Result

    @property
    def steps(self) -> Result:
        """Each step's size and time."""
        return self._steps


@returns_frame
def serving(
    source: Source,
    *,
    model: PathLike | Mapping[str, Any] | None = None,
    layers: int | None = None,
    batch: int | None = None,
    context: int | None = None,
    tp: int | None = None,
    pp: int | None = None,
    ep: int | None = None,
    weights: str | None = None,
    expert_weights: str | None = None,
    kv_cache: str | None = None,
    gpu: str | None = None,
    peak_tflops: float | None = None,
    peak_gb_s: float | None = None,
    **options: Unpack[Options],
) -> Serving:
    """The steps of inference by kind and batch size, with their split and, given a model, their least time.

    `batch` and `context` are the requests in a step and the tokens of each, where the markers do not say.
    """
    request = Request(
        model=model,
        layers=layers,
        batch=batch,
        context=context,
        tp=tp,
        pp=pp,
        ep=ep,
        weights=weights,
        expert_weights=expert_weights,
        kv_cache=kv_cache,
        gpu=gpu,
        peak_tflops=peak_tflops,
        peak_gb_s=peak_gb_s,
    )
    with opened(source, options, with_args=False) as analysis, analysis.by_forward_pass() as passes:
        return serving_of(passes, request)


def serving_of(analysis: Analysis, request: Request) -> Serving:
    analysis.require_work()
    if not analysis.has_steps:
        raise StepclockError(f"{analysis.run} has no steps to report on: give --step-marker or --step-count")
    with served(analysis, request) as found:
        result = analysis.query(_BANDS)
        if not result.rows:
            raise StepclockError(_why_no_rows(analysis))
        steps, held_up = analysis.session.query(_STEPS), analysis.session.rows(_sql("held_up"))
    result.warnings = without_window_advice(result.warnings) + found.warnings
    result.warnings += _what_is_missing(analysis, result.rows, found) + _impossible(result.rows)
    by_kind = defaultdict(list)
    for step in steps.rows:
        by_kind[step["kind"]].append(step)
    return Serving(
        **vars(result),
        gpu=None if analysis.on_cpu else request.gpu or analysis.gpu,
        setup=found.setup,
        fits=[fit for kind, own in by_kind.items() if kind and (fit := fit_of(kind, own))],
        held_up=HeldUp(**held_up[0]) if held_up else None,
        _steps=steps,
    )


def _why_no_rows(analysis: Analysis) -> str:
    if analysis.is_inference:
        return f"{analysis.run} has only draft passes among these steps, and no pass of the served model"
    return f"{analysis.run} is a trace of training, with a backward pass or an optimizer: see `stepclock mfu`"


def _what_is_missing(analysis: Analysis, rows: list[Row], found: Served) -> list[Notice]:
    notices, known = [], [row for row in rows if row["kind"]]
    if not known or any(row["requests"] is None for row in known):
        shapes = ", or profile with record_shapes=True" * (analysis.step_source == "generate")
        text = f"the trace does not say how large the batches are: give --batch and --context{shapes}"
        notices.append(Notice("no_batch", text + ". Steps without a kind are then taken to decode" * (not known)))
    elif found.setup and any(row["kv_tokens"] is None for row in known):
        text = (
            "the markers do not say how long the requests are, so limits leave out attention and count too few tokens "
            "in a prompt: give --context, or turn on the server's detailed annotations"
        )
        notices.append(Notice("no_context", text))
    if found.setup and not analysis.on_cpu and not (found.setup.peak_gb_s and found.setup.peak_tflops):
        text = (
            f"no peaks are known for {analysis.gpu or 'an unnamed GPU'}: give --gpu, or --peak-gb-s and --peak-tflops"
        )
        notices.append(Notice("no_peak", text))
    gaps = [(row["launch_gaps_ns"] + row["scheduler_ns"], row) for row in rows if row["unprofiled_ns"] is None]
    if not analysis.on_cpu and any(gaps_ns > _HOST_BOUND * row["wall_ns"] for gaps_ns, row in gaps):
        text = "the GPU waits for the host, which the profiler slows: `stepclock advise` estimates the step without it"
        notices.append(Notice("profiler_overhead", text))
    return notices


def _impossible(rows: list[Row]) -> list[Notice]:
    for row in rows:
        for part in ("wall", *LIMITED_PARTS):
            if 0 < row[f"{part}_ns"] < (row["floor_ns" if part == "wall" else f"{part}_floor_ns"] or 0):
                return [Notice("below_limit", f"in {row['kind']} steps, {_BELOW_LIMIT[part]}")]
    return []


_CHECK_WEIGHTS = "check --model, --layers, --tp and --weights"
_BELOW_LIMIT = {
    "wall": f"the time is less than its limit: {_CHECK_WEIGHTS}, and --batch, --context and --kv-cache",
    "gemm": f"GEMMs take less than their limit: {_CHECK_WEIGHTS}",
    "experts": f"experts take less than their limit: tokens may favour a few of them, or else {_CHECK_WEIGHTS}",
    "attention": "attention takes less than its limit: requests may share a prefix, or check --context and --kv-cache",
}
