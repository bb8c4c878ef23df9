import json
import math
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from stepclock.base.resources import Resources
from stepclock.cli.main import main
from stepclock.render import progress
from stepclock.store import database, stored_views

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("slow_variants") and item.function in seen:
            item.add_marker("slow")
        seen.add(item.function)


@pytest.fixture(scope="session")
def shared():
    """Reference traces and figures that are not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def without_summaries():
    """Each would add a second to an `ingest`. Yields what makes them, for test_stored_summary.py."""
    from stepclock.attribute.runs import api

    make = api._new_summary
    with mock.patch.object(api, "_new_summary", return_value=None):
        yield make


@pytest.fixture(scope="session", autouse=True)
def unbound_views():
    """Binding the views that a database keeps for the plain shell would add a second to each new one."""
    with mock.patch.object(database, "create_views", stored_views.create_unbound_views):
        yield


@pytest.fixture(autouse=True)
def one_job(request, monkeypatch):
    """Test processes fill the cores, and more threads on a tiny trace only add a seventh to its CPU time.

    The tests of loading, of the reference traces and of whole processes keep the default.
    """
    if not {"loading", "test_reference_traces.py"} & set(request.path.parts[-2:]):
        choose = Resources.choose
        monkeypatch.setattr(
            Resources, "choose", lambda jobs=None, memory_limit=None: choose(1 if jobs is None else jobs, memory_limit)
        )


@pytest.fixture
def bound_views(monkeypatch):
    """For the tests of those views."""
    monkeypatch.setattr(database, "create_views", stored_views.create_views)


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process and checks its exit status."""

    def run(*args, status=0, stdin=None):
        # On a busy machine, a line of progress would join those that a test counts.
        with mock.patch.object(progress, "_LOG_EVERY_S", math.inf):
            result = CliRunner().invoke(main, [str(arg) for arg in args], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def report(cli):
    """Runs a command with `--format json` and returns the document."""
    return lambda *args: json.loads(cli(*args, "--format", "json").stdout)
