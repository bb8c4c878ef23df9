"""Lets a short process print its result while another thread frees what it was made from."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_closer: ContextVar[ThreadPoolExecutor | None] = ContextVar("closer", default=None)


@contextmanager
def closing_meanwhile() -> Iterator[None]:
    """By the end of the block, all is closed."""
    with ThreadPoolExecutor(1) as pool:
        token = _closer.set(pool)
        try:
            yield
        finally:
            _closer.reset(token)


def close_soon(close: Callable[[], object]) -> None:
    """For what nothing else waits for, such as memory and scratch space. Outside `closing_meanwhile`, at once."""
    if pool := _closer.get():
        pool.submit(close)
    else:
        close()
