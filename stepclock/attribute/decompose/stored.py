"""A run's summary, which `ingest` keeps in a database: its advice takes longer to work out than all the rest to print.

It is a cache like any other. Its stamp is a hash of the package's source, since Python has a part in making it.
"""

from __future__ import annotations

import hashlib
import os
import shlex
from dataclasses import replace
from functools import cache
from typing import Any

from stepclock.attribute.advise.results import Finding
from stepclock.attribute.analysis import Analysis
from stepclock.attribute.decompose.results import Split
from stepclock.attribute.options import LoadOptions
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import PACKAGE

_SOURCES = (".py", ".sql", ".yaml")
_UNUSED_FOLDERS = ("__pycache__", "collect", "planner", "html")
_TYPES = {kind.__name__: kind for kind in (int, float, str, bool)}


@cache
def stamp() -> str:
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = sorted(set(inner) - set(_UNUSED_FOLDERS))
        for name in sorted(names):
            if name.endswith(_SOURCES):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123  # twice as fast
                    digest.update(file.read())
    return digest.hexdigest()[:16]


def stored_split(analysis: Analysis) -> Split | None:
    """None unless today's code made it, of the run as it stands, and no option changes it."""
    find = analysis.session.stored_summary
    text = find and is_default(analysis) and find(analysis.run, stamp())
    return _from_text(analysis, text) if text else None


def as_text(analysis: Analysis, summary: Split) -> str | None:
    """None if JSON cannot hold it exactly. Its commands lose their source, which may have another path next time."""
    import msgspec

    text = msgspec.json.encode(_with_source(summary, analysis.same_source, []), enc_hook=_encoded).decode()
    return text if _from_text(analysis, text) == summary else None


def is_default(analysis: Analysis) -> bool:
    given = {name for name, value in analysis.options.items() if value is not None}
    return given <= {*LoadOptions.__optional_keys__, "db"}


def _from_text(analysis: Analysis, text: str) -> Split | None:
    import msgspec

    try:
        return _with_source(msgspec.json.decode(text, type=Split, dec_hook=_decoded), [], analysis.same_source)
    except ValueError:
        return None


def _with_source(summary: Split, old: list[str], new: list[str]) -> Split:
    def command(text: str) -> str:
        program, name, *arguments = shlex.split(text)
        return shlex.join([program, name, *new, *arguments[len(old) :]])

    def findings(found: list[Finding]) -> list[Finding]:
        return [replace(finding, command=command(finding.command)) for finding in found]

    if advice := summary.advice:
        lists: dict[str, Any] = {name: findings(getattr(advice, name)) for name in ("findings", "options", "later")}
        advice = replace(advice, **lists, command=command(advice.command))
    return replace(summary, advice=advice, findings=findings(summary.findings))


def _encoded(value: object) -> object:
    if isinstance(value, Notice):
        return [value.code, str(value)]
    if isinstance(value, type):
        return value.__name__
    return None  # which `as_text` then notices


def _decoded(kind: type, value: Any) -> object:
    return Notice(*value) if kind is Notice else _TYPES.get(value)
