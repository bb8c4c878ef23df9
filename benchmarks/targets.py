"""Times this tree as whole processes, each beside its reference: HolisticTraceAnalysis, a release, or DuckDB's import.

    python benchmarks/targets.py [CASE ...] [--folder DIR] [--repeats 3] [--thorough]

Needs git, a C compiler, setuptools, psutil and the extra `hta`. It builds its own scanner. On two cores all cases
take about six minutes, since HolisticTraceAnalysis runs once and the release loads an eighth of the 1,024 ranks.
With --thorough neither is spared.
"""

import argparse
import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from speed import Usage, eight_ranks, llama, made, measure, small_ranks

ROOT = Path(__file__).parents[1]
RELEASE = "e52e689"
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
print(analysis.get_temporal_breakdown(visualize=False), analysis.get_comm_comp_overlap(visualize=False))
"""
FLOOR = """
import time
from stepclock.ingest.formats.kineto.chunks import CHUNK_EVENTS, RowPool
from stepclock.ingest.formats.kineto.pieces import TraceReader
from stepclock.ingest.formats.kineto.scanner import CompiledScanner
from stepclock.ingest.stream import TextBlocks
pool = RowPool(CHUNK_EVENTS)
start, scanner = time.process_time(), CompiledScanner(pool.give_back, pool)
for path in sys.argv[1:]:
    blocks = TextBlocks(open(path, "rb"))
    list(TraceReader(blocks, scanner.text_bytes, lambda text, first: scanner.scan(0, text, first)))
print(time.process_time() - start)
"""

Run = Callable[[], Usage]


class Tree:
    """A copy of the package, which runs whatever is installed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        compileall.compile_dir(root / "stepclock", quiet=1)  # as pip does

    def python(self, code: str, *arguments: object) -> Usage:
        return measure(sys.executable, "-c", f"import sys; sys.path.insert(0, {str(self.root)!r})\n{code}", *arguments)

    def stepclock(self, *arguments: object) -> Usage:
        return self.python("import runpy; runpy.run_module('stepclock', run_name='__main__')", *arguments)

    def ingest(self, traces: list[Path], database: Path) -> Usage:
        database.unlink(missing_ok=True)
        return self.stepclock("ingest", *traces, "--db", database)


class Bench:
    def __init__(self, folder: Path, scratch: Path, repeats: int, is_thorough: bool) -> None:
        self._folder, self._repeats, self._is_thorough = folder, repeats, is_thorough
        self._our_store, self._their_store = scratch / "ours.duckdb", scratch / "theirs.duckdb"
        self._ours, self._unscanned = Tree(_built(_copied(scratch / "with"))), Tree(_copied(scratch / "without"))
        self._release = Tree(made(folder / RELEASE, _check_out))
        for tree, words in ((self._ours, "with the scanner"), (self._unscanned, "without the scanner")):
            if words not in tree.stepclock("--version").output:
                sys.exit(f"{tree.root} should run {words}")

    def one(self) -> None:
        """decompose, one trace of 300 MB. Target: 25 times HolisticTraceAnalysis, under 600 MB."""
        self._beside_hta(llama(self._folder, 300))

    def eight(self) -> None:
        """decompose, eight ranks of 60 MB. Target: 15 times HolisticTraceAnalysis."""
        self._beside_hta(eight_ranks(self._folder))

    def ingest(self) -> None:
        """ingest, 300 MB. Target: twice the release, with a store no larger."""
        self._ingest_beside_release(self._ours, [llama(self._folder, 300)], self._repeats)

    def ranks(self) -> None:
        """ingest, 1,024 small ranks. Target: 5 times the release."""
        files = sorted(small_ranks(self._folder, 1024).iterdir())
        share = 1 if self._is_thorough else 8
        ours, theirs = (
            self._ours.ingest(files, self._our_store),
            self._release.ingest(files[::share], self._their_store),
        )
        print(f"{'this tree':28}{ours}   {self._our_store.stat().st_size / 1e6:,.1f} MB stored")
        print(f"{f'release, {len(files) // share:,} ranks':28}{theirs}")
        if share > 1:  # its start-up counts once, and not with each eighth
            few = self._release.ingest(files[:2], self._their_store)
            print(f"{'release, 2 ranks':28}{few}")
            further = (len(files) - 2) / (len(files) // share - 2)
            times = (short + (long - short) * further for short, long in zip(few[:2], theirs[:2], strict=True))
            theirs = Usage(*times, theirs.megabytes, "")
            print(f"{'release, extrapolated':28}{theirs}")
        _print_ratio(ours, theirs)

    def stored(self) -> None:
        """decompose from a store. Target: at most 3 times as long as importing DuckDB, a ratio of 0.33."""
        self._ours.ingest([llama(self._folder, 300)], self._our_store)
        ours, theirs = _in_turns(
            ("this tree", lambda: self._ours.stepclock("decompose", self._our_store)),
            ("import duckdb", lambda: measure(sys.executable, "-c", "import duckdb")),
            3 * self._repeats,
        )
        print(f"It takes {ours.seconds / theirs.seconds:.2f} times as long.")

    def unscanned(self) -> None:
        """Without the scanner. Target: no slower than the release."""
        traces = llama(self._folder, 300)
        for command in (["decompose"], ["decompose", "--by", "step"]):
            print(f"{' '.join(command)}, 300 MB:")
            _in_turns(
                ("this tree", lambda command=command: self._unscanned.stepclock(*command, traces)),
                ("release", lambda command=command: self._release.stepclock(*command, traces)),
                self._repeats,
            )
        print("ingest, 300 MB:")
        self._ingest_beside_release(self._unscanned, [traces], self._repeats)
        print("ingest, 32 small ranks:")
        self._ingest_beside_release(self._unscanned, sorted(small_ranks(self._folder, 1024).iterdir())[::32], 1)

    def _beside_hta(self, traces: Path) -> None:
        ours, theirs = _in_turns(
            ("this tree", lambda: self._ours.stepclock("decompose", traces)),
            ("HolisticTraceAnalysis", lambda: measure(sys.executable, "-c", HTA, traces)),
            self._repeats,
            their_repeats=self._repeats if self._is_thorough else 1,
        )
        plain = _median([self._ours.stepclock("decompose", traces, "--by", "step") for _ in range(self._repeats)])
        print(f"{'--by step, without advice':28}{plain}")
        _print_ratio(plain, theirs)
        floor = statistics.median(float(self._ours.python(FLOOR, *traces.iterdir()).output) for _ in range(3))
        print(
            f"Inflating and scanning take {floor:.2f} CPU-s, and decompose {ours.cpu_seconds / floor:.1f} times that."
        )

    def _ingest_beside_release(self, tree: Tree, traces: list[Path], repeats: int) -> None:
        _in_turns(
            ("this tree", lambda: tree.ingest(traces, self._our_store)),
            ("release", lambda: self._release.ingest(traces, self._their_store)),
            repeats,
        )
        ours, theirs = (store.stat().st_size / 1e6 for store in (self._our_store, self._their_store))
        print(f"The store has {ours:.1f} MB, and the release's {theirs:.1f} MB.")


def _copied(root: Path) -> Path:
    shutil.copytree(ROOT / "stepclock", root / "stepclock", ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    return root


def _built(root: Path) -> Path:
    shutil.copy(ROOT / "setup.py", root)
    subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=root, check=True)
    return root


def _check_out(into: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE, "stepclock"], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=into, input=archive, check=True)


def _in_turns(ours: tuple[str, Run], theirs: tuple[str, Run], repeats: int, their_repeats: int = 0) -> list[Usage]:
    """The median run of each. They take turns, so that a machine whose speed drifts treats them alike."""
    runs: tuple[list[Usage], list[Usage]] = [], []
    for turn in range(repeats):
        runs[0].append(ours[1]())
        if turn < (their_repeats or repeats):
            runs[1].append(theirs[1]())
    for (label, _), own in zip((ours, theirs), runs, strict=True):
        print(f"{label:28}{_median(own)}   ({min(own).seconds:.2f} to {max(own).seconds:.2f} s)")
    medians = list(map(_median, runs))
    _print_ratio(*medians)
    return medians


def _median(runs: list[Usage]) -> Usage:
    return sorted(runs)[len(runs) // 2]


def _print_ratio(ours: Usage, theirs: Usage) -> None:
    print(
        f"{'ratio':28}{theirs.seconds / ours.seconds:7.2f}   {theirs.cpu_seconds / ours.cpu_seconds:7.2f} in CPU time"
    )


if __name__ == "__main__":
    cases = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)}; all by default")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "stepclock-benchmarks")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--thorough", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.folder, Path(scratch), arguments.repeats, arguments.thorough)
        for name in arguments.cases or cases:
            print(f"\n{getattr(bench, name).__doc__}")
            getattr(bench, name)()
