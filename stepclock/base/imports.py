"""Imports a module ahead of its use, at a time when a core is free."""

import sys
from importlib import import_module
from threading import Thread


def import_meanwhile(module: str) -> None:
    """Whoever imports it next waits for this to end."""
    if module not in sys.modules:
        Thread(target=import_module, args=[module]).start()
