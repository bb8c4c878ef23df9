"""Spares a short process the work that Python, NumPy and DuckDB do for the sake of long ones."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from stepclock.base.resources import usable_cores

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # more than a usual report makes, of which few are garbage
_TURN_S = 0.0005


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The usual garbage collection would take a tenth of a report's time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)  # else Python walks every object several times before it ends
    try:
        yield
    finally:
        gc.freeze()  # with the next line, this makes them all old. Else they would be walked right away
        gc.unfreeze()
        gc.set_threshold(*usual)


def without_blas_threads() -> AbstractContextManager[None]:
    """NumPy's import starts one for each core, which spins for a tenth of a second. No report has work for them."""
    return _by_default("OPENBLAS_NUM_THREADS", "1")


def sharing_arenas() -> AbstractContextManager[None]:
    """DuckDB's allocator has one for each core, and what is freed in one is fresh memory to fault in for the others."""
    return _by_default("DUCKDB_JE_MALLOC_CONF", f"narenas:{max(1, usable_cores() // 2)}")


@contextmanager
def taking_short_turns() -> Iterator[None]:
    """Most threads need Python only between two long calls, and would else wait 5 ms for it each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_TURN_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


@contextmanager
def _by_default(variable: str, value: str) -> Iterator[None]:
    """For a library that reads it when it is first imported."""
    if variable in os.environ:
        yield
        return
    os.environ[variable] = value
    try:
        yield
    finally:
        del os.environ[variable]
