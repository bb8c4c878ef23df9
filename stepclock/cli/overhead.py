"""Spares a short process the work that Python and NumPy do for the sake of long ones."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # more than a usual report makes, of which few are garbage
_TURN_S = 0.0005
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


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


@contextmanager
def without_blas_threads() -> Iterator[None]:
    """NumPy's import starts one for each core, which spins for a tenth of a second. No report has work for them."""
    if _BLAS_THREADS in os.environ:
        yield
        return
    os.environ[_BLAS_THREADS] = "1"
    try:
        yield
    finally:
        del os.environ[_BLAS_THREADS]


@contextmanager
def taking_short_turns() -> Iterator[None]:
    """Most threads need Python only between two long calls, and would else wait 5 ms for it each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_TURN_S)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
