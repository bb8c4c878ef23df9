"""Advice for inference: fixes of its own, other remedies for the usual ones, and what a larger batch would give."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from stepclock.attribute.advise.fixes.engines import SCRIPT, Engine, engine_of
from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words, fix_sql
from stepclock.attribute.analysis import Analysis
from stepclock.attribute.serving.setup import Request, served
from stepclock.attribute.serving.words import TITLES
from stepclock.base.warnings import Notice
from stepclock.render.text import ms, plural

_TRAINING_ONLY = ("unfused_optimizer", "around_optimizer", "recompute", "pipeline_bubble", "fp8")
_LOADERS = ("data_loading", "straggler_data_loading")  # which a script may have, but no server
_LEAST_GAIN = 1.15  # in tokens a second, for a larger batch to be worth a word


def _quantised_weights(found: Evidence) -> Words:
    return Words(
        "The weights could be quantised to 8 bits",
        found.takes("products with 16-bit weights"),
        "",
        "It changes numerics: check the model's quality. Weights of 4 bits speed up decoding further, but not prefill.",
    )


def _quantised_cache(found: Evidence) -> Words:
    return Words(
        "The KV cache could be quantised to 8 bits",
        found.takes("attention kernels of decoding"),
        "",
        "It changes numerics, and makes room for twice the tokens. A trace may not show that the cache has 8 bits "
        "already.",
    )


def _slow_part(found: Evidence) -> Words:
    part, floor_ns = (found.largest.detail or "").split()
    return Words(
        f"The part that is furthest from its limit: {TITLES[part]}",
        f"{found.takes('kernels')}, and their bytes and FLOPs allow {ms(float(floor_ns))}",
        "Try the engine's other kernels for this part, or tune them for this GPU and these shapes.",
        "The prediction is for kernels as near their limit as good ones get, which may not exist for these shapes.",
    )


FIXES = (
    Fix("quantised_weights", _quantised_weights, "serving", ("inference",), doubt=1.25, is_option=True),
    Fix("quantised_cache", _quantised_cache, "serving", ("inference",), doubt=1.25, is_option=True),
    Fix("slow_part", _slow_part, "kernels", ("inference",), doubt=1.4),
)
# It makes a step longer, so it is priced like a fix and told as a note.
LARGER_BATCH = Fix("larger_batch", lambda found: Words("A larger batch", "", ""), "serving", ("inference",))


@dataclass
class Server:
    """`engine` is None for a run that serves no language model, whose advice stays as it is."""

    analysis: Analysis
    engine: Engine | None = None
    warnings: list[Notice] = field(default_factory=list)

    def heeds(self, fix: Fix) -> bool:
        ignored = _TRAINING_ONLY + (() if self.engine is SCRIPT else _LOADERS)
        return self.engine is None or fix.finding not in ignored

    def reworded(self, fix: Fix) -> Fix:
        if (engine := self.engine) is None:
            return fix
        return replace(fix, words=lambda found: fix.words(found)._replace(**_changes(fix.finding, found, engine)))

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
        if session.column("SELECT _served() IS NULL")[0]:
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
                yield Server(analysis, engine_of(marker, has_sglang_ops=has_sglang_ops), found.warnings)
                return
    text = "the model and its batch are ignored: they are for inference, and without markers that needs --batch"
    yield Server(analysis, warnings=[] if request == Request() else [Notice("not_inference", text)])


def _changes(finding: str, found: Evidence, engine: Engine) -> dict[str, str]:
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
    others = {
        "sync": {"title": "The GPU waits while the host schedules the next step"},
        "bf16": {"caution": "It changes numerics: check the model's quality."},
        "small_kernels": {"caution": "Shapes that change are compiled again."},
    }
    return others.get(finding, {}) | ({"remedy": remedies[finding]} if finding in remedies else {})
