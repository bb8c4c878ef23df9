"""A loaded source, and what reports ask about its run."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, Unpack

from stepclock.attribute.opening import open_session
from stepclock.attribute.options import Options, as_flags, settings
from stepclock.attribute.registry import BY_NAME
from stepclock.base.errors import StepclockError
from stepclock.base.locations import PathLike
from stepclock.base.results import Result, Row
from stepclock.base.spans import parse_steps
from stepclock.base.warnings import Notice
from stepclock.ingest.formats import how_to_record, reader_settings
from stepclock.ingest.formats.format import Recordable
from stepclock.queries.catalog import sql_beside
from stepclock.specs.manifest import SHARED_GPU_WARNING, read_manifest
from stepclock.store.engine import explained, with_values
from stepclock.store.session import Session

_sql = sql_beside(__file__)
_STEP_WARNINGS = "FROM _step_warnings"


@dataclass(kw_only=True)
class RunResult(Result):
    run: str
    clock: Literal["gpu", "cpu"]


class Analysis:
    """A source that stays loaded. Pass it to any report in place of the source; `close` or `with` releases it."""

    def __init__(
        self,
        source: PathLike | Iterable[PathLike],
        options: Options,
        *,
        _with_args: bool = True,
        _session: Session | None = None,  # on the source, if the caller has one; it stays the caller's
    ) -> None:
        self.options = options
        self.paths = as_paths(source)
        changed = settings(options) | reader_settings()
        stack = ExitStack()
        self._release = weakref.finalize(self, stack.close)
        try:
            self.session = _session or open_session(self.paths, options, stack, _with_args)
            if options.get("device") is None and self.session.column(_sql("recorded_on_cpu"))[0]:
                self.options = {**options, "device": "cpu"}
                changed |= settings(self.options)
            for name, body in changed.items():
                self.session.override(name, body)
            self._apply_user_text()
            self._define_kinds()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def runs(self) -> list[str]:
        return self.session.column("SELECT DISTINCT run FROM _runs ORDER BY run")

    @cached_property
    def run(self) -> str:
        if len(self.runs) > 1:
            raise StepclockError(f"the store holds several runs: choose one with --run ({', '.join(self.runs)})")
        return self.runs[0]

    @property
    def same_source(self) -> list[str]:
        """The arguments that make another command cover what this one does."""
        if database := self.options.get("db"):
            stored: Options = {**self.options, "run": self.run, "salvage": False, "skip_bad": False}
            return [str(database), *as_flags(stored)]
        return [*self.paths, *as_flags(self.options)]

    @property
    def on_cpu(self) -> bool:
        return self.options.get("device") == "cpu"

    @cached_property
    def manifest(self) -> dict[str, Any] | None:
        """What the collector recorded, where the run has exactly one manifest."""
        texts = self.session.column("SELECT manifest FROM manifests")
        # Checked again: in a store from someone else, `model` could name a local file.
        return read_manifest(texts[0].encode(), "the stored manifest") if len(texts) == 1 else None

    @cached_property
    def has_shapes(self) -> bool:
        return bool(self.session.column("SELECT EXISTS (FROM _details WHERE input_dims IS NOT NULL)")[0])

    @cached_property
    def gpu(self) -> str | None:
        """The name of the GPU that most ranks ran on."""
        named = self.session.column("SELECT mode(gpu) FROM devices")[0] or (self.manifest or {}).get("gpu")
        return None if self.on_cpu else named

    @cached_property
    def format(self) -> str:
        """That of most of the traces."""
        return str(self.session.column("SELECT mode(format) FROM traces")[0])

    def how_to_record(self, what: Recordable) -> str:
        """Ends a sentence about what the run lacks, in the terms of the profiler that recorded it."""
        return how_to_record(self.format, what)

    @cached_property
    def stored_warnings(self) -> list[Notice]:
        shares_gpu = (self.manifest or {}).get("ranks_share_gpu")
        return self.session.notices(_sql("warnings")) + [SHARED_GPU_WARNING] * bool(shares_gpu)

    @cached_property
    def warnings(self) -> list[Notice]:
        """Those of the run, and those about its steps. Raises where there is nothing to report on."""
        with self.session.expecting("_scope", "_totals", "warnings"):
            self.require_work()
            hidden = self.session.notices(self._hidden_attention)
            return self.stored_warnings + self.session.notices(_STEP_WARNINGS) + hidden

    @property
    def queries_for_notes(self) -> list[str]:
        """The slow ones behind `warnings` and `catch_all_share`, for `Session.expecting`."""
        return [_sql("warnings"), self._hidden_attention, _STEP_WARNINGS, _sql("catch_all")]

    @cached_property
    def has_steps(self) -> bool:
        """Whether figures are for steps, and not for the whole window."""
        return bool(self.session.column("SELECT max(steps) FROM _report_devices WHERE is_chosen")[0])

    @cached_property
    def step_source(self) -> str | None:
        """`source` in the view `steps`. None without steps."""
        sources: list[str | None] = self.session.column(
            "SELECT mode(source) FROM _steps JOIN _scope USING (trace_id, device) WHERE is_chosen AND by_step"
        )
        return sources[0]

    @cached_property
    def is_inference(self) -> bool:
        """Whether the steps are known to be those of a server, or of a script that only runs a model forward."""
        if self.step_source in (None, "serving", "forward", "generate"):
            return self.step_source is not None
        passes = "SELECT count(*) FROM _steps SEMI JOIN _members USING (trace_id) WHERE starts_with(label, 'forward[')"
        return bool(self.session.column(passes)[0])

    @cached_property
    def mean_step_ns(self) -> float:
        """The mean over the chosen ranks and steps, or the whole window."""
        return float(self.session.column("SELECT sum(wall_ns * weight) FROM _split")[0] or 0)

    @cached_property
    def unprofiled_step_ns(self) -> float | None:
        """The manifest's, which is that of a ProfilerStep: None where the steps were cut another way.

        Forward calls differ in size, so for them it is the mean of those that were timed at the same sizes.
        """
        if (self.options.get("group_steps") or 1) > 1:
            return None
        if self.step_source == "forward" and self.session.column("SELECT count(kind) FROM _steps")[0]:
            timed = "_report_steps LEFT JOIN _timed_passes USING (run, rank, kind, requests, tokens)"
            means: list[float | None] = self.session.column(f"SELECT _mean_of_all(unprofiled_ns) FROM {timed}")
            return means[0]
        measured_ns: float | None = (self.manifest or {}).get("unprofiled_step_ns")
        return measured_ns if self.step_source in ("profiler", "forward") else None

    @cached_property
    def catch_all_share(self) -> float:
        """The share of the summed kernel time that no rule but the last matched."""
        return float(self.session.column(_sql("catch_all"))[0])

    def query(self, sql: str, /, **parameters: Any) -> RunResult:
        """The rows of one of our own queries, with the run's name and warnings."""
        warnings = list(self.warnings)
        found: dict[str, Any] = vars(self.session.query(sql, **parameters)) | {"warnings": warnings}
        return RunResult(**found, run=self.run, clock="cpu" if self.on_cpu else "gpu")

    def report(self, name: str, /, **arguments: Any) -> Result:
        """The typed result of a report by its name: `run.report("idle")` is `stepclock.idle.result(run)`."""
        compute: Callable[..., Result] = BY_NAME[name].load("api", name).result
        return compute(self, **arguments)

    @contextmanager
    def by_forward_pass(self) -> Iterator[Analysis]:
        """This run with a step for each pass of the model, even where a ProfilerStep holds a whole generate() call."""
        sources = self.session.column("SELECT DISTINCT source FROM _steps SEMI JOIN _members USING (trace_id)")
        holds_texts = "SELECT (SELECT count(*) FROM _generated_passes) > 2 * (SELECT count(*) FROM _markers)"
        if not sources or set(sources) - {"profiler", "framework"} or not self.session.column(holds_texts)[0]:
            yield self
            return
        finer = object.__new__(Analysis)  # without what this one has cached
        finer.options, finer.paths, finer.session = self.options, self.paths, self.session
        try:
            with self.session.overriding({"_by_forward_pass": "() AS true"}):
                finer._define_kinds()
                yield finer
        finally:
            self._define_kinds()

    def require_work(self) -> None:
        run, found = self.run, self._coverage
        if not found["devices"]:
            if self.on_cpu:
                raise StepclockError(f"{run} has no host ops: {self.how_to_record('host_ops')}")
            if lost := self.session.column("SELECT sum(events) FROM _doubts WHERE starts_with(doubt, 'lost_')")[0]:
                raise StepclockError(
                    f"{run} has no GPU work: its {lost:,} launches lost their kernels. The profiler could not trace "
                    "the GPU, as when another profiler holds it or the driver is too old, or they were captured into a "
                    "graph"
                )
            raise StepclockError(
                f"{run} has no GPU work: {self.how_to_record('gpu_work')}, or split the host's clock with --device cpu"
            )
        if not found["chosen_devices"]:
            raise StepclockError(f"--ranks matches no rank with work: they go from {found['ranks']}")
        if found["steps"] is None and (marker := self.options.get("step_marker")):
            raise StepclockError(f"--step-marker {marker!r} matches no annotation, op or frame that launches work")
        if found["steps"] is None and (group := self.options.get("group_steps") or 1) > 1:
            raise StepclockError(f"--group-steps {group} needs at least {group} steps")
        if (steps := self.options.get("steps")) is not None and not found["chosen_steps"]:
            known = f"they go from {found['steps']}" if found["steps"] else "this run has none"
            if found["steps"] and parse_steps(steps, "--steps")[0]:
                known += f", and their kinds are {found['kinds']}" if found["kinds"] else ", and none has a kind"
            raise StepclockError(f"--steps matches no step: {known}")
        if (count := self.options.get("step_count")) and found["fewest_steps"] < count:
            raise StepclockError(f"--step-count {count} is more than a device has kernels")

    @cached_property
    def _coverage(self) -> Row:
        return self.session.rows(_sql("coverage"))[0]

    @property
    def _hidden_attention(self) -> str:
        return with_values(_sql("hidden_attention"), how=self.how_to_record("host_ops"))

    def _define_kinds(self) -> None:
        """The setting for `--steps KIND` reads them."""
        if (steps := self.options.get("steps")) is not None and parse_steps(steps, "--steps")[0]:
            self.session.define("_step_batches")

    def _apply_user_text(self) -> None:
        if rules := self.options.get("rules"):
            from stepclock.attribute.user_rules import apply_rules

            apply_rules(self.session, rules)
        if marker := self.options.get("step_marker"):
            with explained("--step-marker is no regular expression"):
                self.session.connection.execute("SELECT regexp_matches('', ?)", [marker]).fetchall()


Source = PathLike | Iterable[PathLike] | Analysis


def load(source: PathLike | Iterable[PathLike], **options: Unpack[Options]) -> Analysis:
    """Read `source` once, for several reports. The result takes the place of the source in any of them."""
    return Analysis(source, options)


@contextmanager
def opened(source: Source, options: Options, *, with_args: bool = True) -> Iterator[Analysis]:
    """`source` as an analysis, which is closed afterwards unless the caller brought it.

    A report that reads no event's `args` says so, and traces that are loaded just for it then load faster.
    """
    if not isinstance(source, Analysis):
        with Analysis(source, options, _with_args=with_args) as analysis:
            yield analysis
    elif unusable := options.keys() - {"progress"}:
        raise StepclockError(f"this source is already loaded: give {min(unusable)} to stepclock.load instead")
    else:
        yield source


def as_paths(source: PathLike | Iterable[PathLike]) -> list[str]:
    if isinstance(source, str) or not isinstance(source, Iterable):
        return [str(source)]
    return [str(path) for path in source]
