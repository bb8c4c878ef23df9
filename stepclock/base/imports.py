"""Imports a module ahead of its use, at a time when a core is free."""

import sys
from importlib import import_module
from threading import Thread

_coming: list[str] = []


def import_meanwhile(module: str) -> None:
    """Whoever imports it next waits for this to end."""
    if module not in sys.modules:
        Thread(target=import_module, args=[module]).start()


def expect_import(module: str) -> None:
    """A hint for code that knows when a core is free, but not what its caller will need."""
    _coming.append(module)


def import_expected() -> None:
    while _coming:
        import_module(_coming.pop())
