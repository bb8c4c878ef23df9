import math

import pytest
from tracekit import BUCKETS

torch = pytest.importorskip("torch")

from stepclock import StepclockError  # noqa: E402
from stepclock.collect import machine, training_model  # noqa: E402
from stepclock.collect.settings import TrainSettings  # noqa: E402


@pytest.mark.slow
def test_zero_2_on_two_ranks_reaches_a_report(cli, report, saved, tmp_path):
    run, store = tmp_path / "run", tmp_path / "runs.duckdb"
    options = "--model tiny --seq 32 --batch 2 --nproc 2 --warmup 1 --timed 3 --profiled 2"
    printed = cli("collect", "train", "--out", run, *options.split()).stdout
    assert "A CPU step takes" in printed and "On the CPU" in printed and "summed CPU time" in printed

    manifest, steps = saved(run)
    assert (manifest["device"], manifest["gpu"], manifest["world_size"]) == ("cpu", None, 2)
    assert (manifest["batch"], manifest["seq"], manifest["attention"]) == (2, 32, "sdpa")
    assert manifest["flops"]["attention"] == 6 * 2 * 32**2 * 16 * 4 * 2
    assert manifest["deepspeed"]["zero_optimization"]["stage"] == 2
    assert {"torch", "transformers", "deepspeed"} <= set(manifest["versions"])
    means = [sum(step["time_ns"] for step in steps if step["rank"] == rank) / 3 for rank in (0, 1)]
    assert manifest["unprofiled_step_ns"] == round(max(means))

    cli("ingest", run, "--db", store)
    tables = "SELECT (SELECT seq FROM manifests) AS seq, count(*) AS steps FROM measurements"
    assert report("sql", store, tables)["rows"] == [{"seq": 32, "steps": 6}]
    split = report("decompose", store, "--device", "cpu")["rows"]
    assert [(row["rank"], row["steps"]) for row in split] == [(0, 2), (1, 2)]
    for row in split:
        assert sum(row[f"{bucket}_ns"] for bucket in BUCKETS) == row["wall_ns"]
        assert row["attention_ns"] and row["comm_ns"]
    total = report("mfu", store, "--device", "cpu")["rows"][2]
    assert (total["flop"], total["mfu"]) == (sum(manifest["flops"].values()), None)


@pytest.mark.slow
def test_each_option_under_torchrun(report, saved, script, start, finish, torchrun, tmp_path):
    job = script("""
        import os
        from transformers import GPTNeoConfig, LlamaConfig, LlamaForCausalLM
        import stepclock

        def train(out, model="tiny", **options):
            stepclock.collect.train(out, model=model, seq=16, warmup=1, timed=1, profiled=1, **options)

        train("zero0", zero=0, layers=1, attention="eager")
        train("zero1", zero=1, accumulate=3)
        train("zero3", zero=3, checkpointing=True)
        train("offload", offload=True)

        own = os.environ["RANK"]
        small = dict(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, vocab_size=64)
        model = LlamaForCausalLM(LlamaConfig(intermediate_size=64, **small))
        model.lm_head.weight.data.zero_()
        model.save_pretrained(f"weights{own}")
        train("pretrained", f"weights{own}", pretrained=True)
        GPTNeoConfig(attention_types=[[["local"], 1]], **small).save_pretrained(f"neo{own}")
        train("unknown", f"neo{own}", attention="eager")
        try:
            train("huge", "llama-3.1-405b")
        except stepclock.StepclockError as error:
            print(error)
    """)
    printed = finish(start(*torchrun, job))
    assert "out of memory: the weights and optimizer states alone need" in printed
    assert not (tmp_path / "huge").exists()

    def calls(run, name):
        query = f"SELECT count(*) AS calls FROM ops WHERE rank = 0 AND name LIKE '{name}'"
        return report("sql", tmp_path / run, query, "--device", "cpu")["rows"][0]["calls"]

    attention = "aten::scaled_dot_product_attention"
    assert (calls("zero0", attention), calls("zero0", "aten::softmax")) == (0, 1)
    assert calls("zero1", attention) == 2 * 3  # layers, microbatches
    assert calls("zero3", attention) == 2 * 2  # each layer again in the backward pass
    assert calls("zero3", "c10d::%allgather%") > calls("offload", "c10d::%allgather%")
    assert saved(tmp_path / "zero1")[0]["batch"] == 3
    assert saved(tmp_path / "zero3")[0]["recompute"] == "full"
    # An output head of zeros gives every token the same chance.
    assert saved(tmp_path / "pretrained")[1][0]["loss"] == pytest.approx(math.log(64), abs=1e-3)
    assert saved(tmp_path / "unknown")[0]["flops"] is None
    assert "no MFU" in printed


@pytest.mark.parametrize(
    ("generation", "installed", "chosen"),
    [
        (9, ["flash-attn", "flash-attn-3", "flash-attn-4"], "flash-attn-3"),
        (10, ["flash-attn", "flash-attn-3", "flash-attn-4"], "flash-attn-4"),
        (8, ["flash-attn", "flash-attn-3", "flash-attn-4"], "flash-attn-2"),
        (10, ["flash-attn", "flash-attn-3"], "flash-attn-2"),
        (7, ["flash-attn"], "sdpa"),
        (9, [], "sdpa"),
    ],
)
def test_the_best_installed_attention_is_chosen(monkeypatch, generation, installed, chosen):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))
    monkeypatch.setattr(machine, "installed_version", lambda name: "1.0" if name in installed else None)
    assert training_model.choose_attention("auto", torch.device("cuda")) == chosen


def test_a_preset_has_no_weights_to_load():
    with pytest.raises(StepclockError, match="tiny is a preset"):
        training_model.load_config(TrainSettings("out", model="tiny", pretrained=True))


def test_forced_attention_is_never_replaced():
    with pytest.raises(StepclockError, match="flash-attn-2 attention needs a GPU"):
        training_model.choose_attention("flash-attn-2", torch.device("cpu"))
