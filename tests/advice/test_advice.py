"""`advise` as a whole: its ranking, its outputs, several ranks, and `whatif --fix`."""

import json
import shutil
from pathlib import Path

import pytest
from loopkit import Loop, advice
from pytest import approx

import stepclock

EXAMPLES = Path(__file__).parents[2] / "examples/traces"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
TO_NHWC = "void cudnn::engines_precompiled::nchwToNhwcKernel<__nv_bfloat16>"
COLUMNS = [
    "finding",
    "title",
    "wall_ns",
    "predicted_ns",
    "saved_ns",
    "low_ns",
    "high_ns",
    "evidence",
    "where",
    "remedy",
]


def convolving(loop):
    loop.run(3000, TO_NHWC, "aten::cudnn_convolution").run(5000, "sm90_xmma_fprop", "aten::cudnn_convolution")


def test_a_fix_that_the_host_hides_comes_after_the_hosts(tmp_path):
    result = advice(lambda loop: convolving(loop.pause(20_000, LOADER)), tmp_path)
    assert [found.finding for found in result.findings] == ["data_loading"]
    (later,) = result.later
    assert (later.finding, later.wall_ns, later.predicted_ns) == ("conv_layout", approx(8e6), approx(5e6))


def test_two_fixes_together_save_less_than_their_sum(tmp_path):
    def step(loop):
        convolving(loop)
        loop.run(4000, "implicit_convolve_sgemm<float>", "aten::cudnn_convolution").pause(7000, "logging")

    result = advice(step, tmp_path)
    assert {found.finding for found in result.findings} == {"conv_layout", "fp32_matmul"}
    assert result.together.predicted_ns == approx(7e6, rel=0.02)  # the host's own time
    assert result.together.saved_ns < 0.9 * sum(found.saved_ns for found in result.findings)


def test_json_has_the_columns_and_the_evidence_as_data_and_decompose_the_same(tmp_path, report):
    path = Loop(convolving).trace.write(tmp_path)
    document = report("advise", path)
    (row,), (found,) = document["rows"], document["findings"]
    assert list(row)[:10] == COLUMNS and row["wall_ns"] - row["predicted_ns"] == row["saved_ns"]
    assert [(place["place"], place["time_ns"], place["count"]) for place in found["places"]] == [
        ("conversions", 3_000_000, 1)
    ]
    assert report("decompose", path)["findings"] == [found]


def test_the_manifests_unprofiled_step_is_the_clock(tmp_path):
    folder = shutil.copytree(EXAMPLES / "slow-loader/before", tmp_path / "run")
    (folder / "manifest.json").write_text(json.dumps({"stepclock_manifest": 1, "unprofiled_step_ns": 58_000_000}))
    result = stepclock.advise.result(folder)
    assert (result.wall_source, result.wall_ns) == ("manifest", approx(58e6, rel=0.001))
    assert result.findings[0].predicted_ns == approx(21.2e6, rel=0.05)


def test_whatif_applies_a_fix_and_scales_what_it_leaves(tmp_path):
    path = Loop(convolving).trace.write(tmp_path)
    assert stepclock.whatif(path, fix="conv_layout")["predicted_ns"].to_list() == approx([5e6], rel=0.01)
    assert stepclock.whatif(path, {"conv": 2}, fix=["conv_layout"])["predicted_ns"][0] == approx(2.5e6, rel=0.01)


def test_whatif_says_when_a_fix_is_unknown_or_applies_to_nothing(tmp_path, cli):
    path = Loop(convolving).trace.write(tmp_path)
    assert "applies to nothing" in cli("whatif", path, "--fix", "gc").stderr
    with pytest.raises(stepclock.StepclockError, match="did you mean conv_layout"):
        stepclock.whatif(path, fix="conv-layout")
