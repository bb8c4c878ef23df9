"""Compares the reports on vLLM's traces with what record_vllm.py measured, as Markdown.

python benchmarks/serving/score.py FOLDER [MODEL...]
"""

import argparse
import json
import re
import statistics
import warnings
from functools import cache
from pathlib import Path

import stepclock

# From one server to another, by the finding that should advise it.
CHANGES = [
    ("eager", "default", "launch"),
    ("no-graphs", "default", "launch"),
    ("no-overlap", "default", "sync"),
    ("flex", "default", "slow_part"),
    ("triton", "default", "slow_part"),
    ("default", "fp8-weights", "quantised_weights"),
    ("default", "fp8-cache", "quantised_cache"),
]


def truth(server: Path) -> dict:
    return json.loads((server / "truth.json").read_text())


@cache
def advice(server: Path):
    return stepclock.advise.result(server / "decode.json.gz", model=server)


def advised(server: Path) -> dict:
    return {found.finding: found for found in advice(server).findings + advice(server).options}


def print_row(before: Path, after: Path, predicted_ms: float | None, *cells: str) -> float | None:
    """Returns the error."""
    after_ms = truth(after)["step_ms"]
    error = predicted_ms and predicted_ms / after_ms - 1
    measured = f"{truth(before)['step_ms']:.2f} | {after_ms:.2f} | {advice(before).wall_ns / 1e6:.2f}"
    ours = f"{predicted_ms:.2f} | {error:+.1%}" if predicted_ms else "not advised | –"
    print(f"| {before.parent.name} | {before.name} → {after.name} | {measured} | {ours} | {' | '.join(cells)} |")
    return error


def print_savings(model: Path) -> list[float | None]:
    errors = []
    for before, after, finding in ((model / before, model / after, finding) for before, after, finding in CHANGES):
        if (before / "truth.json").exists() and (after / "truth.json").exists():
            found, span = advised(before).get(finding), "–"
            if found:
                holds = found.low_ns <= 1e6 * truth(after)["step_ms"] <= found.high_ns
                span = f"{found.low_ns / 1e6:.2f} to {found.high_ns / 1e6:.2f}{'' if holds else ' (missed)'}"
            again = advised(after).get(finding)
            repeated = "yes" if again and found and again.title == found.title else "no"
            errors.append(print_row(before, after, found and found.predicted_ns / 1e6, span, repeated))
    if (model / "doubled/truth.json").exists():
        note = re.search(r"in a step (?:(\d+)% longer|of about the same)", " ".join(advice(model / "default").notes))
        predicted_ms = note and advice(model / "default").wall_ns / 1e6 * (1 + int(note[1] or 0) / 100)
        errors.append(print_row(model / "default", model / "doubled", predicted_ms, "–", "–"))
    return errors


def matching_batches(server: Path) -> list[bool]:
    """For each batch that the scheduler made, whether the step in its place has its requests and tokens."""
    matches = []
    for trace in server.glob("*.json.gz"):
        scheduled = [batch for batch in truth(server)[trace.name.partition(".")[0]] if batch["tokens"]]
        steps = stepclock.sql(trace, "SELECT requests, tokens FROM serving_steps ORDER BY step").to_dicts()
        matches += [place < len(steps) and steps[place] == batch for place, batch in enumerate(scheduled)]
    return matches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    args = parser.parse_args()
    warnings.simplefilter("ignore", stepclock.StepclockWarning)
    servers = [path.parent for path in sorted(args.folder.glob("*/*/truth.json"))]
    servers = [server for server in servers if not args.models or server.parent.name in args.models]
    print("| Model | Change | Before, ms | After, ms | Our before | Our after | Error | Range | Advised again |")
    print("|---|---|--:|--:|--:|--:|--:|---|---|")
    errors = [error for model in sorted({server.parent for server in servers}) for error in print_savings(model)]
    priced = [abs(error) for error in errors if error is not None]
    print(f"\n- Advised: {len(priced)} of {len(errors)}, with a median error of {statistics.median(priced):.1%}")
    clock = [abs(advice(server).wall_ns / 1e6 / truth(server)["step_ms"] - 1) for server in servers]
    spread = f"median error {statistics.median(clock):.1%}, largest {max(clock):.1%}"
    print(f"- The step without the profiler, over {len(clock)} servers: {spread}")
    matches = [match for server in servers for match in matching_batches(server)]
    print(f"- Requests and tokens equal the scheduler's in {sum(matches):,} of {len(matches):,} steps")


if __name__ == "__main__":
    main()
