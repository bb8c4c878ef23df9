"""Times and profiles jobs of several ranks on one host, before and after a fix, for score.py.

    python benchmarks/advice/ranks.py OUT [JOB...]

`overlap-gloo` runs on the CPU, and needs four cores or more. The others put all ranks on one GPU, and NCCL then sends
through sockets.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.profiler import profile, schedule, tensorboard_trace_handler

TIMED_STEPS = 7
STAGES = 4
SPINS_A_ROW = 300_000  # GPU cycles


class Job(NamedTuple):
    mistake: str
    fix: str | None
    device: str
    ranks: int
    before: Callable
    after: Callable | None


def data_parallel(device, *, rows, bucket_mb):
    layers = nn.Sequential(*(nn.Sequential(nn.Linear(2048, 2048), nn.GELU()) for _ in range(12))).to(device)
    model = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=bucket_mb, gradient_as_bucket_view=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, fused=True)
    batch = torch.randn(rows, 2048, device=device)

    def step():
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


class Spinning(nn.Linear):
    """Holds the GPU for a time that follows the batch. Ranks that share a GPU can spin at once, but not compute."""

    def __init__(self, share):
        super().__init__(64, 64)
        self.cycles_a_row = int(share * SPINS_A_ROW)

    def forward(self, inputs):
        cycles, outputs = self.cycles_a_row * len(inputs), super().forward(inputs)
        torch.cuda._sleep(cycles)
        if outputs.requires_grad:
            outputs.register_hook(lambda _gradient: torch.cuda._sleep(2 * cycles))
        return outputs


def pipeline(device, *, microbatches, chunks=1):
    """A batch of 1,024 rows goes through 1F1B, or through its interleaved form where a rank has several `chunks`."""
    group = init_device_mesh(device, (STAGES,), mesh_dim_names=("pp",)).get_group()
    rank, parts = dist.get_rank(), [Spinning(1 / chunks) for _ in range(chunks)]
    stages = [
        pipelining.PipelineStage(part.to(device), rank + STAGES * chunk, STAGES * chunks, device, group=group)
        for chunk, part in enumerate(parts)
    ]
    if chunks == 1:
        order = pipelining.Schedule1F1B(stages[0], microbatches, nn.functional.mse_loss)
    else:
        order = pipelining.ScheduleInterleaved1F1B(stages, microbatches, nn.functional.mse_loss)
    optimizer = torch.optim.SGD(nn.ModuleList(parts).parameters(), lr=1e-5, fused=True)
    batch = torch.randn(1024, parts[0].in_features, device=device)

    def step():
        order.step(*[batch] * (rank == 0), target=batch if rank == STAGES - 1 else None)
        optimizer.step()
        optimizer.zero_grad()

    return step


def one_bucket(device, rows):
    sides = (partial(data_parallel, rows=rows, bucket_mb=size) for size in (1000, 16))
    return Job("DDP has one bucket", "buckets of 16 MB", device, 2, *sides)


def bubble(fix, before, **after):
    sides = (partial(pipeline, **settings) for settings in (before, before | after))
    return Job(f"{before['microbatches']} microbatches in {STAGES} stages", fix, "cuda", STAGES, *sides)


JOBS = {
    "overlap-gloo": one_bucket("cpu", 512),
    "overlap-nccl": one_bucket("cuda", 131_072),
    "bubble-4": bubble("8 microbatches", {"microbatches": 4}, microbatches=8),
    "bubble-8": bubble("two stages a rank", {"microbatches": 8}, chunks=2),
    "bubble-interleaved": bubble("8 microbatches", {"microbatches": 4, "chunks": 2}, microbatches=8),
    "link": Job("NCCL sends through sockets", None, "cuda", 2, partial(data_parallel, rows=4096, bucket_mb=25), None),
}


def join(rank: int, job: Job, meeting: Path) -> None:
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        NCCL_HOSTID=f"rank{rank}",  # NCCL refuses two ranks of a host on one GPU
        LOCAL_RANK="0",
    )
    torch.set_num_threads(max(os.cpu_count() // job.ranks // 2, 1))  # the other cores are left to the backend
    backend = "nccl" if job.device == "cuda" else "gloo"
    dist.init_process_group(backend, meeting.as_uri(), timedelta(seconds=60), job.ranks, rank)


def run_rank(rank: int, job: Job, side: str, folder: Path, meeting: Path, results) -> None:
    join(rank, job, meeting)
    step = getattr(job, side)(job.device)
    finish = torch.cuda.synchronize if job.device == "cuda" else lambda: None

    def seconds() -> float:
        start = time.perf_counter()
        step()
        finish()
        return time.perf_counter() - start

    times = [seconds() for _ in range(3 + TIMED_STEPS)][3:]
    with profile(
        schedule=schedule(wait=0, warmup=2, active=3, repeat=1),
        record_shapes=True,
        on_trace_ready=tensorboard_trace_handler(str(folder), use_gzip=True),
    ) as profiler:
        for _ in range(5):
            seconds()
            profiler.step()
    if rank == 0:
        results.put(1e3 * statistics.median(times))
    dist.barrier()
    dist.destroy_process_group()


def measure(job: Job, side: str, folder: Path) -> float:
    """The step in ms, without a profiler."""
    results = torch.multiprocessing.get_context("forkserver").SimpleQueue()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = job, side, folder, Path(scratch, "meeting"), results
        torch.multiprocessing.start_processes(run_rank, arguments, job.ranks, start_method="forkserver")
    return round(results.get(), 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    args = parser.parse_args()
    if unknown := set(args.jobs) - JOBS.keys():
        parser.error(f"there is no job called {unknown.pop()}")
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # an import that started CUDA would break every fork
    torch.multiprocessing.get_context("forkserver").set_forkserver_preload(["torch._dynamo", pipelining.__name__])
    path = args.out / "ranks/truth.json"
    truth = json.loads(path.read_text()) if path.exists() else {}
    for name in args.jobs or JOBS:
        job = JOBS[name]
        truth[name] = {"mistake": job.mistake, "fix": job.fix, "device": job.device, "torch": torch.__version__}
        for side in ("before", "after"):
            truth[name][f"{side}_ms"] = getattr(job, side) and measure(job, side, path.parent / name / side)
        print(name, truth[name], flush=True)
        path.write_text(json.dumps(truth, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
