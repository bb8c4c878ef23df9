"""Lets a connection's short work go on in another thread, while the caller reads or attributes traces."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Backlog:
    """Runs jobs in order, up to one that fails. Nobody else may use their connection until `finish` or `abandon`."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: list[Future[object]] = []

    def add(self, job: Callable[[], object]) -> None:
        self._pool = self._pool or ThreadPoolExecutor(1)
        self._jobs.append(self._pool.submit(_after, self._jobs[-1] if self._jobs else None, job))

    def finish(self) -> None:
        """Raises the first job's error that has one."""
        try:
            for job in self._jobs:
                job.result()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Waits only for the job under way."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool, self._jobs = None, []


def _after(earlier: Future[object] | None, job: Callable[[], object]) -> object:
    if earlier:
        earlier.result()
    return job()
