"""Measures what torch.profiler costs: host time for each recorded event, and GPU time between queued kernels.

    python benchmarks/profiler_cost.py [--json rows.json]

Host-bound loops are timed without a profiler, then in each mode. The time added is fitted to the events in their
traces. Needs a GPU and a quiet host.
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile, schedule

BOTH = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
MODES = {
    "CUDA only": {"activities": [ProfilerActivity.CUDA]},
    "CPU and CUDA": {"activities": BOTH},
    "shapes": {"activities": BOTH, "record_shapes": True},
    "stacks": {"activities": BOTH, "with_stack": True},
    "shapes and stacks": {"activities": BOTH, "record_shapes": True, "with_stack": True},
}
KINDS = {"cpu_op": "op", "cuda_runtime": "call", "cuda_driver": "call", "python_function": "frame"}
REPEATS = 3
QUEUED_KERNELS = 500  # fewer than the launch queue holds
GRAPH_KERNELS = (1, 50, 500, 2000)
HOLD_CYCLES = 60_000_000  # keeps the GPU busy while they are queued


def model_loops(name, model, x):
    model.to(x.device)

    def forward():
        with torch.autocast(x.device.type, torch.bfloat16):
            return model(x)

    return {f"{name} forward": torch.no_grad()(forward), f"{name} backward": lambda: forward().sum().backward()}


def host_bound_loops(device):
    x = torch.randn(4, 16, 64, device=device)
    mlp = [layer for _ in range(30) for layer in (nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64))]
    convs = [layer for _ in range(20) for layer in (nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())]
    blocks = [nn.TransformerEncoderLayer(64, 2, 128, batch_first=True) for _ in range(6)]
    return {
        "views": lambda: [x.transpose(0, 1) for _ in range(1000)],
        "adds": lambda: [x.add_(1) for _ in range(500)],
        "pointwise": lambda: [(x * x).float().mean(-1).rsqrt() for _ in range(100)],
        "python": lambda: [statistics.fmean((1, 2)) for _ in range(1000)],
        **model_loops("mlp", nn.Sequential(*mlp), x),
        **model_loops("convs", nn.Sequential(*convs), torch.randn(2, 16, 8, 8, device=device)),
        **model_loops("transformer", nn.Sequential(*blocks), x),
    }


def host_ns(loop) -> int:
    torch.cuda.synchronize()
    start = time.perf_counter_ns()
    loop()
    return time.perf_counter_ns() - start


def unprofiled(measure) -> float:
    return statistics.median([measure() for _ in range(15)][5:])


def profiled(measure, mode: str) -> tuple[float, list[dict]]:
    """The median of three recorded measurements, and the events of all three."""
    with tempfile.TemporaryDirectory() as folder:
        path, results = Path(folder, "trace.json"), []
        with profile(
            schedule=schedule(wait=0, warmup=2, active=3, repeat=1),
            on_trace_ready=lambda profiler: profiler.export_chrome_trace(str(path)),
            **MODES[mode],
        ) as profiler:
            for _ in range(5):
                results.append(measure())
                profiler.step()
        return statistics.median(results[2:]), json.loads(path.read_text())["traceEvents"]


def plain_times(loops) -> dict[str, float]:
    rounds = [{name: unprofiled(lambda loop=loop: host_ns(loop)) for name, loop in loops.items()} for _ in range(3)]
    return {name: statistics.median(times[name] for times in rounds) for name in loops}


def cost_row(name, loop, mode: str, plain_ns: float) -> dict:
    runs = [profiled(lambda: host_ns(loop), mode) for _ in range(REPEATS)]
    counts = Counter(KINDS.get(event.get("cat")) for event in runs[-1][1])
    times = {"plain_ns": plain_ns, "profiled_ns": statistics.median(ns for ns, _ in runs)}
    return {"mode": mode, "loop": name, **times, **{kind: counts[kind] / 3 for kind in KINDS.values()}}


def fit(rows: list[dict]) -> str:
    """Least squares on each loop's error as a share of its profiled time."""
    kinds = [kind for kind in ("op", "call", "frame") if any(row[kind] for row in rows)]
    shares = np.array([[row[kind] / row["profiled_ns"] for kind in kinds] for row in rows])
    added = np.array([1 - row["plain_ns"] / row["profiled_ns"] for row in rows])
    costs = np.linalg.lstsq(shares, added, rcond=None)[0]
    each = ", ".join(f"{ns:,.0f} ns per {kind}" for kind, ns in zip(kinds, costs, strict=True))
    return f"{each}; worst error {np.abs(shares @ costs - added).max():.0%} of a profiled loop"


def kernel_queues() -> dict:
    """Ways to queue a run of short or longer kernels: one by one, and as a graph."""
    queues = {}
    for size, elements in {"short": 1024, "longer": 2**24}.items():
        x = torch.zeros(elements, device="cuda")

        def launch(x=x):
            for _ in range(QUEUED_KERNELS):
                x.add_(1)

        launch()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            launch()
        queues |= {f"{size}, queued": launch, f"{size}, in a graph": graph.replay}
    return queues


def period_ns(queue) -> float:
    """From the start of one kernel to the start of the next, when the host is far ahead."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(HOLD_CYCLES)
    start.record()
    queue()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) * 1e6 / QUEUED_KERNELS


def print_gap(name: str, queue, plain_ns: float) -> None:
    profiled_ns, events = profiled(lambda: period_ns(queue), "shapes")
    kernels = sorted((event["ts"], event["dur"]) for event in events if event.get("cat") == "kernel")
    duration_ns = 1e3 * statistics.median(duration for _, duration in kernels)
    gap_ns = 1e3 * statistics.median(after[0] - sum(before) for before, after in itertools.pairwise(kernels))
    print(
        f"{name}: a kernel every {plain_ns:,.0f} ns without the profiler and {profiled_ns:,.0f} with it; "
        f"the trace shows {duration_ns:,.0f} and a gap of {gap_ns:,.0f}"
    )


def graph_rounds() -> dict:
    """Replays of graphs of several sizes, each followed by a sync, as in decoding."""
    x, rounds = torch.zeros(1024, device="cuda"), {}
    for kernels in GRAPH_KERNELS:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(kernels):
                x.add_(1)
        rounds[f"launching a graph of {kernels} kernels"] = graph.replay
        rounds[f"a graph of {kernels} kernels and its sync"] = lambda graph=graph: (graph.replay(), x[0].item())
    return rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=Path, help="write each loop's times and event counts here")
    args = parser.parse_args()
    loops, queues = host_bound_loops("cuda"), kernel_queues()
    # Every plain time comes first, since a profiler leaves overhead behind in its process.
    periods = {name: unprofiled(lambda queue=queue: period_ns(queue)) for name, queue in queues.items()}
    plain, graphs = plain_times(loops), graph_rounds()
    plain_graphs = plain_times(graphs)
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    rows = []
    for mode in MODES:
        measured = [cost_row(name, loop, mode, plain[name]) for name, loop in loops.items()]
        print(f"{mode}, all loops: {fit(measured)}")
        print(f"{mode}, forward only: {fit([row for row in measured if 'backward' not in row['loop']])}")
        if "stacks" not in mode:  # three loops cannot settle three costs
            print(f"{mode}, with backward: {fit([row for row in measured if 'backward' in row['loop']])}")
        rows += measured
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    for name, queue in queues.items():
        print_gap(name, queue, periods[name])
    for name, loop in graphs.items():
        profiled_ns, _ = profiled(lambda loop=loop: host_ns(loop), "shapes")
        print(f"{name}: {plain_graphs[name]:,.0f} ns without the profiler and {profiled_ns:,.0f} with it")
    left = ", ".join(f"{name} {ns / plain[name] - 1:+.0%}" for name, ns in plain_times(loops).items())
    print("After the profiler has stopped:", left)


if __name__ == "__main__":
    main()
