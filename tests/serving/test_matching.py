"""`diff` on two servers compares steps of the same kind and size."""

import pytest
from serving.kit import server, vllm

import stepclock

USUAL = [8] * 4 + [16] * 4 + [32] * 8
SMALLER = [4] * 6 + [8] * 8 + [16] * 4 + [32] * 2
LARGER = [16] * 2 + [32] * 6 + [64] * 8


def decoding(path, batches, slower=1.0, context=1000):
    """A step takes 1 ms, and 100 µs for each request."""
    return server([(vllm(batch, context), slower * (1000 + 100 * batch)) for batch in batches]).write(path)


@pytest.fixture
def before(tmp_path):
    return decoding(tmp_path / "before.json", USUAL)


def test_slower_steps_fail_the_gate_although_the_batches_are_smaller(before, tmp_path, cli):
    after = decoding(tmp_path / "after.json", SMALLER, slower=1.1)
    assert stepclock.decompose(after)["wall_ns"][0] / 20 < stepclock.decompose(before)["wall_ns"][0] / 16
    printed = cli("diff", before, after, "--fail-above", 5, status=1)
    assert "10.00% longer" in printed.stderr
    assert "10 matched by kind and size: 62% of those before and 50% of those after" in " ".join(printed.stdout.split())


def test_larger_batches_alone_pass(before, tmp_path):
    found = stepclock.diff.result(before, decoding(tmp_path / "after.json", LARGER), by="kernel", fail_above=0)
    assert found.gate_failure is None and found.match.pairs == 8
    assert {row["delta_ns"] for row in found.rows} == {0}
    assert found.wall["before_ns"] == (2 * 2_600_000 + 6 * 4_200_000) / 8


def test_the_spread_of_sizes_is_no_noise(before, tmp_path):
    assert stepclock.diff.result(before, decoding(tmp_path / "after.json", USUAL, slower=1.03)).wall["significant"]


@pytest.mark.parametrize(("batches", "context"), [([2, 2], 1000), (USUAL, 4000)])
def test_the_gate_fails_where_nothing_can_be_compared(before, tmp_path, batches, context):
    found = stepclock.diff.result(before, decoding(tmp_path / "after.json", batches, 0.5, context), fail_above=5)
    assert "cannot be checked" in found.gate_failure
    assert "no_matching_steps" in [warning.code for warning in found.warnings]


def test_a_small_difference_in_length_is_matched_and_told(before, tmp_path):
    found = stepclock.diff.result(before, decoding(tmp_path / "after.json", USUAL, context=1060))
    assert found.match.pairs == 16
    assert any("+6.0% in cached tokens" in str(warning) for warning in found.warnings)


def test_prefill_is_never_set_against_decoding(tmp_path):
    old = server([("step[EXTEND bs=1 toks=1]", 900), ("step[DECODE bs=1]", 100)]).write(tmp_path / "old.json")
    new = server([("step[DECODE bs=1]", 110)] * 2).write(tmp_path / "new.json")
    found = stepclock.diff.result(old, new)
    assert (found.wall["before_ns"], found.wall["after_ns"]) == (100_000, 110_000)
    assert any("few prefill steps have a match" in warning for warning in found.warnings)


def test_mixed_steps_match_by_their_tokens(tmp_path):
    old = server([(vllm(30, prompt=2018), 1000)]).write(tmp_path / "old.json")
    new = server([(vllm(31, prompt=900), 500), (vllm(31, prompt=2017), 1200)]).write(tmp_path / "new.json")
    assert stepclock.diff.result(old, new).wall["delta_ns"] == 200_000


def test_plain_markers_match_detailed_ones_by_what_both_say(tmp_path):
    old = server([("step[EXTEND bs=1 toks=9]", 500), ("step[VERIFY bs=2]", 100)]).write(tmp_path / "old.json")
    new = server([("step[EXTEND bs=1 toks=9]", 500), ("step[VERIFY bs=2 g_sq=8]", 100)]).write(tmp_path / "new.json")
    assert stepclock.diff.result(old, new).match.pairs == 2


def test_an_iteration_counts_with_its_draft_passes(tmp_path):
    def drafting(name, passes):
        iteration = [("step[DRAFT bs=2]", 100)] * passes + [("step[TARGET_VERIFY bs=2]", 1000)]
        return server(iteration * 3).write(tmp_path / name)

    wall = stepclock.diff.result(drafting("old.json", 2), drafting("new.json", 4)).wall
    assert (wall["before_ns"], wall["after_ns"]) == (1_200_000, 1_400_000)
