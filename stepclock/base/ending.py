"""Spares a process that has done its work a tenth of a second of freeing memory, which the system does at once."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Resource = TypeVar("Resource")

_left_open: ContextVar[list[object] | None] = ContextVar("left_open", default=None)


@contextmanager
def ending_at_once() -> Iterator[None]:
    """For all that a process does. If that succeeds, it ends after the exit handlers that the block has registered."""
    has_succeeded = False

    def end() -> None:
        if has_succeeded and "torch" not in sys.modules:  # whose libraries have their own work to finish
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(0)

    if os.name == "posix":  # elsewhere a scratch folder cannot be removed while its files are open
        atexit.register(end)
        _left_open.set([])
    try:
        yield
    except SystemExit as request:
        has_succeeded = not request.code
        raise


@contextmanager
def unless_ending(resource: AbstractContextManager[Resource]) -> Iterator[Resource]:
    """Within `ending_at_once`, it is left open. For what holds only memory and scratch files."""
    if (left_open := _left_open.get()) is None:
        with resource as entered:
            yield entered
    else:
        left_open.append(resource)
        yield resource.__enter__()
