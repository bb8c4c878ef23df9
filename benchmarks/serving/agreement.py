"""Do the step times of `stepclock serving` agree with a generate() script's own clock?

    python benchmarks/serving/agreement.py record FOLDER    # on a GPU; needs no DuckDB
    python benchmarks/serving/agreement.py compare FOLDER

The script runs under `stepclock record --forward` and alone, in turns, since a host's speed differs between processes.
Each round generates once at each batch size. The first round warms up, and the last is profiled.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

BATCHES, PROMPT, NEW_TOKENS, ROUNDS = (1, 16, 128), 512, 12, 5
PASSES = len(BATCHES) * NEW_TOKENS  # in a round
TIMED, PROFILED = range(1, ROUNDS - 1), range(ROUNDS - 1, ROUNDS)


def record(folder: Path, model: str) -> None:
    sizes = ["--batches", *BATCHES, "--prompt", PROMPT, "--new", NEW_TOKENS, "--rounds", ROUNDS]
    script = [sys.executable, Path(__file__).with_name("generate.py"), "--model", model, *sizes]
    steps = ["--skip", PASSES - 1, "--timed", len(TIMED) * PASSES, "--profiled", PASSES - 1]
    recorder = [sys.executable, "-m", "stepclock", "record", "--forward", "--out", folder / "run", *steps, "--"]
    folder.mkdir(parents=True, exist_ok=True)
    for name, command in {"recorded": [*recorder, *script], "alone": script}.items():
        with (folder / f"{name}.log").open("w") as log:
            subprocess.run([str(word) for word in command], stdout=log, check=True)


def own_ms(log: Path, rounds: range, kind: str, batch: int) -> float:
    calls = [json.loads(line) for line in log.read_text().splitlines() if line.startswith('{"round"')]
    chosen = [call for call in calls if call["round"] in rounds and call["batch"] == batch]
    return statistics.median(ns for call in chosen for ns in call[kind]) / 1e6


def times_ms(pair: Path) -> dict[tuple[str, int], list[float]]:
    """For each kind and batch, in the order of the table's columns."""
    import stepclock

    times = {}
    for row in stepclock.serving.result(pair / "run").rows:
        step = row["kind"], round(row["requests"])
        times[step] = [
            row["p50_ns"] / 1e6,
            own_ms(pair / "recorded.log", PROFILED, *step),
            row["unprofiled_ns"] / 1e6,
            own_ms(pair / "recorded.log", TIMED, *step),
            own_ms(pair / "alone.log", TIMED, *step),
        ]
    return times


def compare(folder: Path) -> None:
    pairs = [times_ms(pair) for pair in sorted(folder.glob("pair-*"))]
    print(f"Medians of {len(pairs)} processes in ms, with the least and the most.")
    print("| Step | Batch | Profiled: report | script | Unprofiled: report | script | The script without `record` |")
    for kind, batch in pairs[0]:
        columns = list(zip(*(times[kind, batch] for times in pairs), strict=True))
        cells = [f"{statistics.median(column):.2f} ({min(column):.1f} to {max(column):.1f})" for column in columns]
        print(f"| {kind} | {batch} | {' | '.join(cells)} |")
    worst = max(abs(row[2] / row[3] - 1) for times in pairs for row in times.values())
    print(f"Within one process, the unprofiled times differ by at most {worst:.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=["dense", "experts", "tiny"], default="dense")
    parser.add_argument("--pairs", type=int, default=5, help="runs with and without `record`")
    args = parser.parse_args()
    if args.action == "record":
        for number in range(args.pairs):
            record(args.folder / f"pair-{number}", args.model)
    else:
        compare(args.folder)


if __name__ == "__main__":
    main()
