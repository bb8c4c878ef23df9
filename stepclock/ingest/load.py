"""Many traces into a run: in scratch space, in a database or in a Parquet store."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stepclock.base.errors import StepclockError
from stepclock.base.imports import import_meanwhile
from stepclock.base.locations import PathLike, absolute, locate, reaching, shown
from stepclock.base.resources import Resources
from stepclock.base.scratch import scratch_folder
from stepclock.ingest.archive import unpack_archives
from stepclock.ingest.batches import Batch, in_batches
from stepclock.ingest.cluster import dask_executor
from stepclock.ingest.commit import commit_run, named
from stepclock.ingest.companions import one_file_each
from stepclock.ingest.discover import Found, discover
from stepclock.ingest.loaded import Loaded
from stepclock.ingest.lone import Preview, add_lone_file
from stepclock.ingest.mapping import Meter, outcomes
from stepclock.ingest.mapping import Progress as Progress
from stepclock.ingest.runs import assemble
from stepclock.ingest.tasks import Done, Refusal, Task, staged_in, summary
from stepclock.store.coming_session import ComingSession
from stepclock.store.database import DatabaseWriter
from stepclock.store.engine import explained
from stepclock.store.parquet import ParquetStore, is_parquet_location
from stepclock.store.records import Run, Skipped, TraceFile
from stepclock.store.staged import StagedTrace
from stepclock.store.summaries import Description, Summary

_CLUSTER_WORKERS = 256  # an executor does not say how many it has, and a batch must not leave one of them idle

Keep = Callable[[Done], object]


class Stored(NamedTuple):
    run: Run
    changed: bool  # whether the run did, or anything of it was written anew
    previewed: Description | None = None


@dataclass
class Loader:
    resources: Resources
    salvage: bool = False
    skip_bad: bool = False
    executor: Executor | None = None
    progress: Progress | None = None
    capture: PathLike | None = None

    def stage(
        self, sources: Iterable[PathLike], name: str | None, scratch: Path, with_args: bool = True
    ) -> tuple[Run, list[StagedTrace]]:
        """Read traces for one report. Its session computes only the caches that the report needs."""
        found = _discover(sources, self.capture, scratch)
        staged: dict[int, StagedTrace] = {}
        work = partial(Task.stage, scratch=scratch, stored={}, with_caches=False)
        run, _ = self._load(
            found, work, lambda done: staged.update({t.file.trace_id: t for t in staged_in(done.outcomes)}), with_args
        )
        trace_ids = dict.fromkeys(member.trace_id for member in run.members)
        return named(run, name or None), [staged[trace_id] for trace_id in trace_ids]

    def ingest(
        self,
        sources: Iterable[PathLike],
        name: str | None,
        destination: PathLike,
        scheduler: str | None = None,
        preview: Preview | None = None,
    ) -> Stored:
        """Load traces into a store.

        `preview` is called where the run can be queried sooner than from the store. Its summary is stored too.
        """
        if name is not None and not name.strip():
            raise StepclockError("a run's name cannot be empty")
        if scheduler and self.executor:
            raise StepclockError("give a scheduler or an executor, not both")
        with explained(f"cannot write to {shown(destination)}"), reaching(destination), ExitStack() as stack:
            is_parquet = is_parquet_location(destination)
            if scheduler and not is_parquet:
                raise StepclockError(
                    f"workers cannot share {destination}: give --db a Parquet store, a folder ending in / or a URL"
                )
            scratch = stack.enter_context(scratch_folder())
            found = _discover(sources, self.capture, scratch)
            if is_parquet:
                loader = replace(self, executor=stack.enter_context(dask_executor(scheduler))) if scheduler else self
                store = ParquetStore.create(absolute(locate(destination)))
                run, has_read = loader._load(found, partial(Task.store, location=store.location))
                run, changed = commit_run(store, name, run)
                return Stored(run, changed or has_read)
            if self._reads_on_threads:
                import_meanwhile("numpy")  # for the readers
            writer = stack.enter_context(DatabaseWriter(locate(destination), self.resources, scratch))
            return self._into_database(found, name, writer, scratch, preview)

    def telling(self, progress: Progress) -> Loader:
        """The same loader, with one more who follows its progress."""

        def both(done: int, total: int) -> None:
            for listener in filter(None, (self.progress, progress)):
                listener(done, total)

        return replace(self, progress=both)

    def add_summary(self, database: PathLike, run: Run, new: Summary) -> None:
        with (
            explained(f"cannot write to {shown(database)}"),
            scratch_folder() as scratch,
            DatabaseWriter(locate(database), self.resources, scratch) as writer,
        ):
            writer.add_summary(run, new)

    @property
    def _reads_on_threads(self) -> bool:
        return self.resources.jobs > 1 and not self.executor

    def _into_database(
        self, found: Found, name: str | None, writer: DatabaseWriter, scratch: Path, preview: Preview | None
    ) -> Stored:
        writer.limit_memory(self.resources.memory_bytes // 2)  # it had all of it for renewing stale caches
        if len(found.candidates) == 1 and self._reads_on_threads:
            run, has_read, previewed = self._add_lone_file(found, name, writer, scratch, preview)
        else:
            run, has_read, previewed = self._add_batches(found, writer, scratch)
        run, changed = commit_run(writer, name, run)
        if previewed and previewed.summary:
            writer.add_summary(run, previewed.summary)
        return Stored(run, changed or has_read or writer.has_renewed, previewed)

    def _add_batches(self, found: Found, writer: DatabaseWriter, scratch: Path) -> Stored:
        def keep(done: Done) -> None:
            writer.add_traces(staged_in(done.outcomes))
            shutil.rmtree(str(done.folder))

        work = partial(Task.stage, scratch=scratch, stored=writer.files())
        writer.prepare()
        return Stored(*self._load(found, work, keep))

    def _add_lone_file(
        self, found: Found, name: str | None, writer: DatabaseWriter, scratch: Path, preview: Preview | None
    ) -> Stored:
        staged: list[StagedTrace] = []
        writer.prepare_for_adding()
        with ExitStack() as stack:
            coming = ComingSession(self.resources, scratch, stack, busy_cores=1)  # the writer's
            work = partial(Task.stage, scratch=scratch, stored=writer.files(), with_caches=False)
            loader = self.telling(coming.on_progress)
            run, has_read = loader._load(found, work, lambda done: staged.extend(staged_in(done.outcomes)))
            if not staged:
                return Stored(run, has_read)
            run = named(run, name)
            is_new = not writer.has_run(run.run)  # else the file may join that run, or get another name
            previewed = add_lone_file(writer, staged, run, coming, scratch, preview if is_new else None)
            return Stored(run, has_read, previewed)

    def _load(
        self, found: Found, work: Callable[[Task, Batch], Done], keep: Keep | None = None, with_args: bool = True
    ) -> tuple[Run, bool]:
        """Do `work` on every file, and hand `keep` what it leaves in scratch space. Also says if any file was read."""
        candidates = found.candidates
        loaded, skipped, has_read = [], [], False
        meter = Meter(candidates, self.progress)
        batches = in_batches(candidates, _CLUSTER_WORKERS if self.executor else self.resources.jobs)
        # Staged traces wait in scratch space until they are kept, so only a few may be under way.
        ahead = len(batches) if keep is None else 2 * self.resources.jobs
        with ExitStack() as stack:
            if executor := self.executor:  # it decides how many tasks share a machine
                task = Task(self.resources.share(self.resources.jobs), self.salvage, with_args=with_args)
            else:
                workers = max(1, min(self.resources.jobs, len(batches)))
                executor = stack.enter_context(ThreadPoolExecutor(workers))
                task = Task(self.resources.share(workers), self.salvage, meter.advance, with_args)
            results = stack.enter_context(closing(outcomes(executor, partial(work, task), batches, meter, ahead)))
            for batch, done in results:
                if keep:  # first, so that a bad file does not lose the others
                    keep(done)
                for candidate, outcome in zip(batch, done.outcomes, strict=True):
                    path = shown(candidate.path)
                    if isinstance(outcome, StepclockError):
                        raise outcome
                    if isinstance(outcome, Refusal):
                        skipped.append(self._skip(path, outcome, is_alone=len(candidates) == 1))
                        continue
                    has_read |= not all(isinstance(trace, TraceFile) for trace in outcome)
                    loaded += [Loaded(path, summary(trace), candidate.path in found.captures) for trace in outcome]
        skipped.sort(key=lambda file: file.path)
        if all(trace.is_capture for trace in loaded):
            first = f": {skipped[0].path} {skipped[0].reason}" if skipped else ""
            raise StepclockError(f"no traces were found{' besides the capture' if loaded else ''}{first}")
        return assemble(found.default_name, loaded, found.sidecars, skipped), has_read

    def _skip(self, path: str, refusal: Refusal, *, is_alone: bool) -> Skipped:
        fault = ". ".join(filter(None, [f"{path} {refusal.reason}", refusal.advice]))
        if is_alone:
            raise StepclockError(fault)
        if refusal.is_trace and not self.skip_bad:
            raise StepclockError(f"{fault}. --skip-bad loads the other files")
        return Skipped(path, refusal.reason)


def _discover(sources: Iterable[PathLike], capture: PathLike | None, scratch: Path) -> Found:
    with explained("cannot list the traces"):
        found = one_file_each(unpack_archives(discover(sources), scratch), scratch)
        if capture is not None:
            (folder := scratch / "capture").mkdir()
            given = one_file_each(unpack_archives(discover([capture]), folder), folder).candidates
            found.captures = {candidate.path for candidate in given}
            found.candidates = [own for own in found.candidates if own.path not in found.captures] + given
        return found
