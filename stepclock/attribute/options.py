"""The options that every report takes, and the SQL settings that they stand for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, TypedDict, cast

from stepclock.base.errors import StepclockError
from stepclock.base.locations import PathLike
from stepclock.base.spans import Span, parse_spans, parse_steps
from stepclock.base.warnings import Notice

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from stepclock.ingest.load import Progress

NARROWING = ("window", "ranks", "steps")
_NOT_CARRIED = ("db", "jobs", "memory_limit", "executor", "progress")


class LoadOptions(TypedDict, total=False):
    """How traces are read. Each is the command-line flag of the same name."""

    run: str | None
    capture: PathLike | None
    salvage: bool
    skip_bad: bool
    jobs: int | None
    memory_limit: str | int | None
    executor: Executor | None  # maps the work on each trace file; by default a pool of threads
    progress: Progress | None


class Options(LoadOptions, total=False):
    """How traces are read, divided into steps and narrowed."""

    db: PathLike | None
    rules: PathLike | None
    step_marker: str | None
    step_count: int | None
    group_steps: int | None
    device: Literal["gpu", "cpu"]
    window: Literal["steps", "gpu"]
    ranks: str | int | Iterable[int] | None
    steps: str | int | Iterable[int] | None


def settings(options: Options) -> dict[str, str]:
    """The macros of queries/settings.sql that `options` change, with their new bodies."""
    from stepclock.store.engine import literal

    _check(options)
    changed = {}
    if marker := options.get("step_marker"):
        changed["_step_marker"] = f"() AS {literal(marker)}"
    if step_count := options.get("step_count"):
        changed["_step_count"] = f"() AS {int(step_count)}::BIGINT"
    if (group := options.get("group_steps") or 1) > 1:
        changed["_group_steps"] = f"() AS {int(group)}::BIGINT"
    if options.get("device") == "cpu":
        changed["_on_cpu"] = "() AS true"
    if options.get("window") == "gpu":
        changed["_gpu_window"] = "() AS true"
    if (ranks := options.get("ranks")) is not None:
        changed["_is_chosen_rank"] = f"(number) AS {_within_any(parse_spans(ranks, '--ranks'))}"
    if (steps := options.get("steps")) is not None:
        kinds, spans = parse_steps(steps, "--steps")
        tests = [] if spans is None else [_within_any(spans)]
        if kinds:
            of_kind = f"b.kind IN {literal(kinds)} OR b.pass IN {literal(kinds)}"
            tests.append(among_steps(f"SELECT b.trace_id, b.step FROM _step_batches AS b WHERE {of_kind}"))
        changed["_is_chosen_step"] = f"(number, in_trace := NULL) AS {' AND '.join(tests)}"
    return changed


def among_steps(query: str) -> str:
    """A test for the body of `_is_chosen_step`. `query` gives `trace_id` and `step`."""
    keys = f"SELECT hash(c.trace_id::BIGINT, c.step::BIGINT) FROM ({query}) AS c"
    return f"hash(in_trace::BIGINT, number::BIGINT) IN ({keys})"


def as_flags(options: Mapping[str, object]) -> list[str]:
    """The flags that make another command on the same source cover the same."""
    words = []
    for name, value in options.items():
        if name not in _NOT_CARRIED and value is not None and value is not False:
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            text = ",".join(map(str, cast("Iterable[int]", value))) if is_list else str(value)
            words += [f"--{name.replace('_', '-')}", *[text] * (value is not True)]
    return words


def without_window_advice(warnings: list[Notice]) -> list[Notice]:
    """For a report that is about steps, and so has no --window."""
    return [Notice(notice.code, re.sub(r"(?: or|[.;]) --window gpu.*", "", notice)) for notice in warnings]


def check_names(options: LoadOptions, known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unexpected option {min(unknown)!r}")


def _within_any(spans: list[Span]) -> str:
    return f"({' OR '.join(map(_within, spans)) or 'false'})"


def _within(span: Span) -> str:
    first, last = span
    return f"number >= {first or 0}" if last is None else f"number BETWEEN {first or 0} AND {last}"


def _check(options: Options) -> None:
    check_names(options, Options.__optional_keys__)
    if options.get("device", "gpu") not in ("gpu", "cpu"):
        raise StepclockError(f"device is gpu or cpu, not {options['device']!r}")
    if options.get("window", "steps") not in ("steps", "gpu"):
        raise StepclockError(f"window is steps or gpu, not {options['window']!r}")
    for flag, number in (("--step-count", options.get("step_count")), ("--group-steps", options.get("group_steps"))):
        if number is not None and not 1 <= number < 2**31:
            raise StepclockError(f"{flag} must be at least 1, not {number}")
    if options.get("step_count") and (options.get("step_marker") or (options.get("group_steps") or 1) > 1):
        raise StepclockError("--step-count gives the steps by itself: leave out --step-marker and --group-steps")
    if options.get("window") == "gpu" and options.get("steps") is not None:
        raise StepclockError("--window gpu has no steps for --steps to choose from")
