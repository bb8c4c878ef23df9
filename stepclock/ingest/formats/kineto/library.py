"""Loads the built scanner. Apart from scanner.py, so that asking whether there is one does not import NumPy."""

import ctypes

from stepclock.base.compiled import compiled_library

_INTERFACE = "scanner_interface_3"  # as in scanner.c


def library() -> ctypes.CDLL | None:
    return compiled_library(f"{__package__}._scanner", _INTERFACE)
