"""What a command does to start and end sooner leaves its caller as it was."""

import os
import sys

import pytest

from stepclock.base.imports import expect_import, import_expected
from stepclock.cli.overhead import sharing_arenas, without_blas_threads


@pytest.mark.parametrize(
    ("setting", "variable"), [(sharing_arenas, "DUCKDB_JE_MALLOC_CONF"), (without_blas_threads, "OPENBLAS_NUM_THREADS")]
)
def test_a_librarys_variable_is_set_only_meanwhile_and_the_users_own_stands(monkeypatch, setting, variable):
    monkeypatch.delenv(variable, raising=False)
    with setting():
        assert variable in os.environ
    assert variable not in os.environ

    monkeypatch.setenv(variable, "mine")
    with setting():
        assert os.environ[variable] == "mine"
    assert os.environ[variable] == "mine"


def test_an_expected_module_is_imported_only_when_a_core_is_free(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    expect_import("colorsys")
    assert "colorsys" not in sys.modules
    import_expected()
    assert "colorsys" in sys.modules
