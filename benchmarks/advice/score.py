"""Compares what `advise` predicts with the step measured after each fix, as Markdown.

    python benchmarks/advice/score.py FOLDER...

A folder is a set that record.py or ranks.py wrote: truth.json, and MISTAKE/{before,after} traces.
"""

import argparse
import json
import math
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

import stepclock

FINDINGS = {
    "alignment": "misaligned_gemm",
    "attention": "unfused_attention",
    "copies": "copies",
    "data": "data_loading",
    "fusion": "small_kernels",
    "graph": "launch",
    "layout": "conv_layout",
    "optimizer": "unfused_optimizer",
    "syncs": "sync",
    "tf32": "fp32_matmul",
    "bf16": "bf16",
    "old_attention": "old_attention",
    "recompute": "recompute",
    "allocator": "allocator",
    "gc": "host",  # without stacks, a collection shows only as a pause
    "gc-stacks": "gc",
    "compile": "compile",
    "around_optimizer": "around_optimizer",
    "fp8": "fp8",
    "overlap": "exposed_comm",
    "bubble": "pipeline_bubble",
}
LARGE_SAVING = 0.3
CLOSE = 0.15
HEADER = "| Job | Before, ms | After, ms | Our before | Our after | Range | Error | Place | Advised after the fix |"


@dataclass
class Score:
    job: str
    before_ms: float
    after_ms: float
    advice: dict | None  # the row that names the mistake
    place: float  # from 1; infinite if no row names it
    repeated: bool  # the fixed job is advised the same fix

    @property
    def error(self) -> float:
        return self.advice["predicted_ns"] / 1e6 / self.after_ms - 1 if self.advice else math.inf

    @property
    def in_range(self) -> bool:
        return bool(self.advice) and self.advice["low_ns"] <= self.after_ms * 1e6 <= self.advice["high_ns"]

    def row(self) -> str:
        ours = ["–", "–", "–", "–", "not found"]
        if self.advice:
            wall, predicted, low, high = (
                f"{self.advice[column] / 1e6:.1f}" for column in ("wall_ns", "predicted_ns", "low_ns", "high_ns")
            )
            missed = "" if self.in_range else " (missed)"
            ours = [wall, predicted, f"{low} to {high}{missed}", f"{self.error:+.1%}", str(self.place)]
        cells = [self.job, f"{self.before_ms:.1f}", f"{self.after_ms:.1f}", *ours, "yes" if self.repeated else "no"]
        return f"| {' | '.join(cells)} |"


def advice_for(traces: Path, truth: dict, options: bool = False) -> list[dict]:
    advice = stepclock.advise.result(traces, device="cpu" if truth.get("device") == "cpu" else "gpu")
    return [asdict(found) for found in (advice.options if options else advice.findings)]


def score(job: Path, truth: dict) -> Score:
    finding = FINDINGS.get(job.name) or FINDINGS[job.name.partition("-")[0]]
    before, after = (advice_for(job / side, truth, options=finding == "fp8") for side in ("before", "after"))
    ranked = enumerate(before, start=1)
    place, advice = next(((place, row) for place, row in ranked if row["finding"] == finding), (math.inf, None))
    repeated = any(row["finding"] == finding for row in after)
    return Score(job.name, truth["before_ms"], truth["after_ms"], advice, place, repeated)


def print_counts(scores: list[Score]) -> None:
    large = [each for each in scores if 1 - each.after_ms / each.before_ms > LARGE_SAVING]
    checks = {
        "Among the top three": [each.place <= 3 for each in scores],
        f"First, where the fix saves over {LARGE_SAVING:.0%}": [each.place == 1 for each in large],
        f"Within {CLOSE:.0%} of the measured step": [abs(each.error) <= CLOSE for each in scores],
        "The range holds the measured step": [each.in_range for each in scores],
        "Advised a fix that it already has": [each.repeated for each in scores],
    }
    for name, results in checks.items():
        print(f"- {name}: {sum(results)} of {len(results)}")
    if scores:
        print(f"- Median error: {statistics.median(abs(each.error) for each in scores):.1%}")


def print_set(folder: Path) -> None:
    truths = json.loads((folder / "truth.json").read_text())
    scores = [score(folder / job, truth) for job, truth in truths.items() if truth["fix"]]
    print(f"## {folder.name}\n", HEADER, "|---|---:|---:|---:|---:|---|---:|---:|---|", sep="\n")
    print(*(each.row() for each in scores), "", sep="\n")
    print_counts(scores)
    for job in (job for job, truth in truths.items() if not truth["fix"]):
        advised = [
            f"{row['finding']} {row['saved_ns'] / row['wall_ns']:.1%}"
            for row in advice_for(folder / job / "before", truths[job])
        ]
        print(f"- `{job}` has no fix to time, and is advised: {', '.join(advised) or 'nothing'}")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    for folder in parser.parse_args().folders:
        print_set(folder)


if __name__ == "__main__":
    main()
