"""Times stepclock as whole processes, at sizes that no peer takes. targets.py compares it with others.

    python benchmarks/speed.py reports large ranks [--folder DIR] [--repeats 3]

Needs psutil. Traces are tiled from examples/traces into the folder, and reused from there.
"""

import argparse
import compileall
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import tiling

EXAMPLES = Path(__file__).parents[1] / "examples/traces"
STEPCLOCK = Path(sys.executable).with_name("stepclock")
REPORTS = [
    "decompose", "decompose --by step", "decompose --by category", "decompose --by op", "kernels", "comm", "stragglers",
    "idle", "roofline", "whatif --speedup attention=2", "mfu --model llama-3.1-8b --layers 4 --batch 1 --seq 8192",
]  # fmt: skip


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak, of all its processes together
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} CPU-s {self.megabytes:6,.0f} MB"


def measure(*command: object, repeats: int = 1) -> Usage:
    """The run of median length."""
    return sorted(_measure_once(list(map(str, command))) for _ in range(repeats))[repeats // 2]


def _measure_once(command: list[str]) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, has_ended = time.perf_counter(), threading.Event()
        process = psutil.Popen(command, stdout=output, stderr=errors)
        with ThreadPoolExecutor(1) as pool:
            watched = pool.submit(_peak_with_children, process, has_ended)
            try:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - start
            finally:
                has_ended.set()
        peak = watched.result()
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()[-2000:]}")
        return Usage(seconds, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024) / 1e6, output.read())


def _peak_with_children(process: psutil.Process, has_ended: threading.Event) -> int:
    """In bytes, and 0 if it has none. It looks seldom, since that takes a core from the process."""
    peak = 0
    while not has_ended.wait(0.25 if peak else 1):
        with suppress(psutil.Error):  # forked workers share pages, which PSS counts once
            if children := process.children(recursive=True):
                peak = max(peak, sum(one.memory_full_info().pss for one in [process, *children]))
    return peak


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        if (
            child := os.fork()
        ) == 0:  # so that this process stays small: a child's peak memory starts from its parent's
            make(partial)
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            sys.exit(f"could not make {folder}")
        partial.rename(folder)
    return folder


def llama(folder: Path, megabytes: int) -> Path:
    (source,) = (EXAMPLES / "llama8b-flash").iterdir()
    return made(
        folder / f"llama-{megabytes}",
        lambda into: tiling.write_tiled(tiling.read(source), into / "rank0.json.gz", megabytes),
    )


def eight_ranks(folder: Path) -> Path:
    """Of 60 MB each."""

    def make(into: Path) -> None:
        texts = [tiling.widened(tiling.read(path), 8) for path in sorted((EXAMPLES / "zero-2").iterdir())]
        for rank in range(8):
            tiling.write_tiled(tiling.as_rank(texts[rank % 2], rank), into / f"rank{rank}.json.gz", 60)

    return made(folder / "zero-8", make)


def small_ranks(folder: Path, world_size: int) -> Path:
    """Of which rank 77 is slow."""

    def make(into: Path) -> None:
        paths = sorted((EXAMPLES / "straggler-2").iterdir())
        texts = [tiling.widened(tiling.read(path), world_size) for path in paths]
        slow = texts.pop(2)
        for rank in range(world_size):
            tiling.write(tiling.as_rank(slow if rank == 77 else texts[rank % 3], rank), into / f"rank{rank}.json.gz")

    return made(folder / f"straggler-{world_size}", make)


def ingested(traces: Path) -> tuple[Path, Usage]:
    database = traces.with_suffix(".duckdb")
    database.unlink(missing_ok=True)
    usage = measure(STEPCLOCK, "ingest", traces, "--db", database)
    gzipped = sum(path.stat().st_size for path in traces.iterdir())
    stored = database.stat().st_size
    print(f"{'ingest':28}{usage}   {stored / 1e6:,.0f} MB stored, {stored / gzipped:.2f} times the gzipped traces")
    return database, usage


def reports(folder: Path, repeats: int) -> None:
    """Each report from the stored trace of 300 MB."""
    database, _ = ingested(llama(folder, 300))
    for report in REPORTS:
        command, *flags = report.split()
        print(f"{report[:27]:28}{measure(STEPCLOCK, command, database, *flags, repeats=repeats)}")
    print(f"{'diff':28}{measure(STEPCLOCK, 'diff', database, database, repeats=repeats)}")
    print(f"{'--help':28}{measure(STEPCLOCK, '--help', repeats=repeats)}")


def large(folder: Path, repeats: int) -> None:
    """One file of 3 GB and one of 10 GB, once each."""
    for megabytes in (3000, 10_000):
        usage = measure(STEPCLOCK, "decompose", llama(folder, megabytes))
        print(f"{f'decompose, {megabytes:,} MB':28}{usage}   {usage.seconds / megabytes * 1000:.1f} s a GB")
        ingested(llama(folder, megabytes))


def ranks(folder: Path, repeats: int) -> None:
    """Jobs of 128 and 1,024 ranks, in which rank 77 is slow."""
    for world_size in (128, 1024):
        database, usage = ingested(small_ranks(folder, world_size))
        print(f"{world_size:,} ranks load at {usage.seconds / world_size:.3f} s a rank.")
        for command in ("decompose", "comm", "stragglers"):
            usage = measure(STEPCLOCK, command, database, "--format", "json", repeats=repeats)
            print(f"{command:28}{usage}")
        print("Stragglers:", [row["rank"] for row in json.loads(usage.output)["rows"] if row["straggler"]])


if __name__ == "__main__":
    cases = {case.__name__: case for case in (reports, large, ranks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "stepclock-benchmarks")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    compileall.compile_dir(Path(__file__).parents[1] / "stepclock", quiet=1)  # as pip does, except for `-e`
    for name in arguments.cases:
        print(f"\n{cases[name].__doc__}")
        cases[name](arguments.folder, arguments.repeats)
