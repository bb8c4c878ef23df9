"""Advice for a server: which of the usual fixes apply, their remedies in its terms, and notes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from stepclock.attribute.advise.fixes.engines import SCRIPT, VLLM, Engine, engine_of
from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words, fix_sql
from stepclock.attribute.advise.search import Candidate
from stepclock.attribute.analysis import Analysis
from stepclock.attribute.serving.setup import Request, served
from stepclock.attribute.serving.words import TITLES
from stepclock.base.warnings import Notice
from stepclock.render.text import ms, plural

_TRAINING_ONLY = ("unfused_optimizer", "around_optimizer", "recompute", "pipeline_bubble", "fp8")
_LOADERS = ("data_loading", "straggler_data_loading")  # which a script may have, but no server
_LEAST_GAIN = 1.15  # in tokens a second, for a larger batch to be worth a word
_LEAST_WAIT_NS = 50_000  # in a step; shorter syncs found the GPU done
_OVERLAP_ASSUMED = (
    "The GPU keeps up with the host, so the trace cannot show whether scheduling is overlapped. The prediction takes "
    "it to be, as it is by default, and the high end of the range does not."
)


@dataclass(frozen=True)
class InUse:
    """The row of engine_features.sql."""

    has_overlap: bool = False
    has_graphs: bool = False
    is_compiled: bool = False


@dataclass
class Server:
    """`engine` is None for a run that serves no language model, whose advice stays as it is."""

    analysis: Analysis
    engine: Engine | None = None
    warnings: list[Notice] = field(default_factory=list)
    has_model: bool = False

    def in_use(self) -> InUse:
        """To be called while the sampled steps are defined."""
        return InUse(**self.analysis.session.rows(fix_sql("engine_features"))[0]) if self.engine else InUse()

    def adapted(self, found: list[Candidate], in_use: InUse) -> list[Candidate]:
        """The fixes that apply to this engine, in its words."""
        if (engine := self.engine) is None:
            return found
        ignored = _TRAINING_ONLY + (() if engine is SCRIPT else _LOADERS)
        if engine is VLLM and in_use.is_compiled:  # what is left is the engine's own code
            ignored += ("small_kernels",)
        kept = {
            one.fix.finding: replace(one, fix=_reworded(one.fix, engine, in_use))
            for one in found
            if one.fix.finding not in ignored
        }
        if engine is not SCRIPT and (sync := kept.get("sync")) and _is_for_events(sync):
            if in_use.has_overlap:  # a scheduler runs only one step ahead
                del kept["sync"]
            elif sync.evidence.time_ns < _LEAST_WAIT_NS:
                del kept["sync"]
                if "launch" in kept:
                    kept["launch"] = _assuming_overlap(kept["launch"], sync)
        return list(kept.values())

    def batch_notes(self, found: Evidence, longer: float) -> list[str]:
        """`found` is that of `LARGER_BATCH`, with which a step takes `longer` times as long."""
        if self.engine is None or 2 / longer < _LEAST_GAIN:
            return []
        step = f"a step {longer - 1:.0%} longer" if longer >= 1.01 else "a step of about the same length"
        return [
            f"A larger batch shares the cost of the weights and of the launches: twice a decode step's "
            f"{plural(int(found.largest.detail or 0), 'request')} would give about {2 / longer:.1f} times the "
            f"tokens/s, in {step}. {self.engine.batch}"
        ]

    def notes(self) -> dict[str, str]:
        """By topic. A finding of the same name makes one needless. To be called while the sampled steps are defined."""
        if self.engine is None or self.analysis.on_cpu:
            return {}
        session, notes = self.analysis.session, {}
        for row in session.rows("FROM _furthest_part"):
            times = f"{ms(row['part_ns'])} ms against {ms(row['floor_ns'])}"
            notes["slow_part"] = f"Furthest from its limit: {TITLES[row['part']]}, at {times}."
        if not self.has_model:
            notes["model"] = "With --model, `stepclock serving` and `advise` set each part against its limit."
        if session.column("SELECT count(DISTINCT kind) > 1 FROM _report_steps")[0]:
            notes["kinds"] = "The steps are of several kinds, and this is for typical ones. --steps chooses a kind."
        return notes


@contextmanager
def server_of(analysis: Analysis, request: Request) -> Iterator[Server]:
    """Within the block, the views of `serving` know the batch and the model."""
    if analysis.is_inference or request.batch:
        with served(analysis, request) as found:
            ((has_kinds, marker, has_sglang_ops),) = map(dict.values, analysis.session.rows(fix_sql("engine")))
            if has_kinds or analysis.step_source == "serving":
                engine = engine_of(marker, has_sglang_ops=has_sglang_ops)
                yield Server(analysis, engine, found.warnings, has_model=found.setup is not None)
                return
    text = "the model and its batch are ignored: they are for inference, and without markers that needs --batch"
    yield Server(analysis, warnings=[] if request == Request() else [Notice("not_inference", text)])


def _is_for_events(sync: Candidate) -> bool:
    """Which is how an engine waits for its sampled tokens."""
    return all("EventSynchronize" in (place.detail or "") for place in sync.evidence.places)


def _assuming_overlap(launch: Candidate, sync: Candidate) -> Candidate:
    """A wait for an event that finds the GPU idle may be for this step or, with overlap, for the one before."""
    best, expected, worst = launch.edits

    def words(found: Evidence) -> Words:
        usual = launch.fix.words(found)
        return usual._replace(caution=f"{usual.caution} {_OVERLAP_ASSUMED}")

    edits = [*best, *sync.edits[0]], [*expected, *sync.edits[1]], worst
    return replace(launch, fix=replace(launch.fix, words=words), edits=edits)


def _reworded(fix: Fix, engine: Engine, in_use: InUse) -> Fix:
    return replace(fix, words=lambda found: fix.words(found)._replace(**_changes(fix.finding, found, engine, in_use)))


def _changes(finding: str, found: Evidence, engine: Engine, in_use: InUse) -> dict[str, str]:
    """The fields of `Words` that differ for inference."""
    overlap = f"Prepare the next step while the GPU runs this one, with overlapped scheduling. {engine.overlap}"
    remedies = {
        "launch": f"Replay them as a CUDA graph. {engine.graphs}",
        "sync": overlap,
        "host": f"{overlap} If that is on already, the host is too slow: a profile with stacks names its functions.",
        "small_kernels": f"Fuse them. {engine.fusing}",
        "old_attention": engine.attention,
        "quantised_weights": engine.weights,
        "quantised_cache": engine.cache,
        "bf16": "Load the model in bfloat16.",
        "exposed_comm": "Use fewer GPUs for each replica if the model fits, or the engine's all-reduce that is fused "
        "with the norm after it.",
        "straggler_host": "Look for logging or a crowded CPU on that rank.",
    }
    if finding == "slow_part" and (found.largest.detail or "").startswith("attention"):
        remedies[finding] = engine.attention
    if found.largest.detail == "pieces":
        remedies["launch"] = f"Attention runs between pieces of graphs: replay one graph a step. {engine.whole_graphs}"
    elif in_use.has_graphs:
        remedies["launch"] = f"Other steps replay CUDA graphs, and these could too. {engine.graph_sizes}"
    if in_use.has_overlap:
        if finding == "sync":  # it is not the scheduler's
            return {}
        remedies["host"] = (
            "Scheduling is overlapped, but the host is too slow: a profile with stacks names its functions."
        )
    others = {
        "sync": {"title": "The GPU waits while the host schedules the next step"},
        "bf16": {"caution": "It changes numerics: check the model's quality."},
        "small_kernels": {"caution": "Shapes that change are compiled again."},
    }
    return others.get(finding, {}) | ({"remedy": remedies[finding]} if finding in remedies else {})
