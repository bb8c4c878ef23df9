"""Times and profiles jobs with one mistake each, before and after the fix. Needs a GPU, torch and transformers.

    python benchmarks/advice/record.py OUT fit more check/layout

Writes OUT/SET/MISTAKE/{before,after}/rank0.pt.trace.json.gz, and the times without a profiler to OUT/SET/truth.json.
Each side has its own process. Several get ready at once; then each is measured while the others wait.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import torch
from jobs import SETS
from torch.profiler import ProfilerActivity, profile, schedule
from training import build_step

BLOCKS = 5
BLOCK_S = 0.2
LEAST_STEPS = 6  # in a block
PATIENCE_S = 180
PRELOADED = ["torch._dynamo", "transformers.modeling_utils", "transformers.models.auto.modeling_auto"]


def seconds_a_step(step, steps: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def record_trace(step, path: Path, stacks: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        schedule=schedule(wait=0, warmup=2, active=3, repeat=1),
        record_shapes=True,
        with_stack=stacks,
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(str(path)),
    ) as profiler:
        for number in range(5):
            step()
            if number in (1, 4):  # the trace then holds the work of its three steps, and no other
                torch.cuda.synchronize()
            profiler.step()


def run_side(out: Path, group: str, name: str, side: str, warming, parent) -> None:
    torch.manual_seed(0)
    settings = getattr(SETS[group][name], side)
    with warming:
        step = build_step(settings, "cuda")
        seconds_a_step(step, 2)
        torch.cuda.empty_cache()
    parent.send("ready")
    parent.recv()
    seconds_a_step(step, 3)
    steps = max(LEAST_STEPS, math.ceil(BLOCK_S / seconds_a_step(step, 3)))
    # Timing comes first, since a profiler leaves overhead behind in its process.
    blocks_ms = [1e3 * seconds_a_step(step, steps) for _ in range(BLOCKS)]
    record_trace(step, out / group / name / side / "rank0.pt.trace.json.gz", settings.stacks)
    torch.cuda.empty_cache()
    parent.send((blocks_ms, torch.cuda.get_device_name()))
    parent.recv()


def answer(child):
    """What a process sends next, or None if it failed."""
    with suppress(EOFError, OSError):
        return child.recv() if child.poll(PATIENCE_S) else None


def save_truth(out: Path, group: str, name: str, side: str, blocks_ms: list[float], gpu: str) -> None:
    path, job = out / group / "truth.json", SETS[group][name]
    truth = json.loads(path.read_text()) if path.exists() else {}
    about = {"mistake": job.mistake, "fix": job.fix, "gpu": gpu, "torch": torch.__version__}
    truth.setdefault(name, about | {"before_ms": None, "after_ms": None})
    truth[name][f"{side}_ms"] = round(statistics.median(blocks_ms), 4)
    path.write_text(json.dumps(truth, indent=1, sort_keys=True) + "\n")


def run_together(context, out: Path, sides: list[tuple[str, str, str]]) -> None:
    warming, started = context.Semaphore(math.ceil(len(sides) / 3)), []  # a third may hold activations too
    for side in sides:
        child, parent = context.Pipe()
        process = context.Process(target=run_side, args=(out, *side, warming, parent))
        process.start()
        parent.close()
        started.append((side, child, process))
    ready = [answer(child) for _, child, _ in started]
    for (side, child, process), is_ready in zip(started, ready, strict=True):
        if is_ready:
            child.send("measure")
        if result := is_ready and answer(child):
            save_truth(out, *side, *result)
            print(time.strftime("%X"), *side, *(f"{ms:.2f}" for ms in result[0]), "ms", flush=True)
        else:
            process.kill()
            print(*side, "failed", flush=True)
    for _, child, _ in started:
        with suppress(OSError):  # it has failed already
            child.send("exit")
    for _, _, process in started:
        process.join(10)
        process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("jobs", nargs="+", metavar="SET[/MISTAKE]")
    parser.add_argument("--at-once", type=int, default=12, help="processes that hold a model; 12 fit in 80 GB")
    args = parser.parse_args()
    sides = []
    for chosen in args.jobs:
        group, _, only = chosen.partition("/")
        if group not in SETS or (only and only not in SETS[group]):
            parser.error(f"there is no set or job called {chosen}")
        for name in [only] if only else SETS[group]:
            sides += [(group, name, side) for side in ("before", "after") if getattr(SETS[group][name], side)]
    sides.sort(key=lambda side: not getattr(SETS[side[0]][side[1]], side[2]).compile)  # these compile side by side
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # an import that started CUDA would break every fork
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([] if find_spec("torchao") else PRELOADED)  # transformers would import that too
    for first in range(0, len(sides), args.at_once):
        run_together(context, args.out, sides[first : first + args.at_once])


if __name__ == "__main__":
    main()
