"""Every command and flag that we suggest runs and shows something."""

import html
import json
import re
import shlex

import pytest
from click.testing import CliRunner
from tracekit import ALL_REDUCE, ATTENTION, ELEMENTWISE, GEMM, Trace

from stepclock.cli.main import main

COMMANDS = main.list_commands(None)
MODEL = ["--model", "gpt3", "--layers", "1", "--batch", "1", "--seq", "8"]
REPORTS = [["decompose"], ["kernels"], ["idle"], ["comm"], ["stragglers"], ["roofline"], ["memory"], ["mfu", *MODEL]]
REPORTS += [["advise"], ["decompose", "--by", "step"], ["whatif", "--speedup", "attention=2"]]
KINDS = {
    "full": {},
    "cuda_only": {"has_ops": False, "has_steps": False},
    "no_shapes": {"has_shapes": False},
    "no_gpu_name": {"gpu": None},
}

# A command is in backticks, or runs to the end of its line.
COMMAND = re.compile(rf"`stepclock ([^`]+)`|\bstepclock ((?:{'|'.join(COMMANDS)})\b.*)")
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def job(has_ops=True, has_steps=True, has_shapes=True, gpu="NVIDIA H100 80GB HBM3"):
    """Three steps, each with a GEMM, attention, many pointwise ops, a gap and a collective."""
    trace = Trace(gpu=gpu)
    shapes = {"Input Dims": [[1024, 1024]] * 2, "Input type": ["c10::BFloat16"] * 2} if has_shapes else {}
    work = [("aten::mm", GEMM, 1000), ("aten::_flash_attention_forward", ATTENTION, 2000)]
    work += [("aten::mul", ELEMENTWISE, 200)] * 15
    for step, now in enumerate((0, 10_000, 20_000), 1):
        if has_steps:
            trace.step(step, now, now + 10_000)
        trace.kernel(ALL_REDUCE, now + 9000, now + 10_000, launch=now + 8990, stream=9)
        for op, kernel, duration in work:
            if has_ops:
                trace.op(op, now, now + 5, args=shapes if op == "aten::mm" else {})
            trace.kernel(kernel, now + 5, now + duration, launch=now + 1)
            now += duration
    return trace


def run(*words):
    """On a terminal so wide that no suggestion is broken across lines."""
    return CliRunner(env={"COLUMNS": "1000"}).invoke(main, list(map(str, words)), catch_exceptions=False)


def text_of(page):
    shown = re.sub(r"(?s)<(script|style|pre)\b.*?</\1>", "", page)
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?code>", "`", shown)))


def unknown_flags(name, text):
    """Those that `text`, which the command `name` printed, gives outside any other command."""
    known = {flag for parameter in main.get_command(None, name).params for flag in parameter.opts}
    return [f"{name} has no {flag}" for flag in FLAG.findall(COMMAND.sub("", text)) if flag not in known]


def failure(suggestion, source, query_file):
    name, *words = shlex.split(suggestion)
    if name == "collect":  # which reads no source, and has tests of its own
        return f"`{suggestion}` is no command" if run(name, *words, "--help").exit_code else None
    words = [{"SOURCE": str(source), "FILE.sql": str(query_file)}.get(word, word) for word in words]
    done = run(name, *[source] * (str(source) not in words), *words, "--format", "json")
    if done.exit_code:
        return f"`{suggestion}` fails: {done.stderr.splitlines()[-1]}"
    document = json.loads(done.stdout)
    if not document["rows"] or "no_groups" in document["warning_codes"]:
        return f"`{suggestion}` shows nothing"
    return None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_what_we_suggest_runs_and_shows_something(kind, tmp_path):
    source, page, query_file = tmp_path / "run.duckdb", tmp_path / "page.html", tmp_path / "query.sql"
    query_file.write_text("FROM rank_split")
    texts = [("ingest", run("ingest", job(**KINDS[kind]).write(tmp_path), "--db", source).output)]
    texts += [(name, run(name, source, *flags).output) for name, *flags in [*REPORTS, ["diff", source, "--by", "op"]]]
    model = MODEL if kind == "no_gpu_name" else []  # which then lacks a peak
    texts.append(("report", run("report", source, "-o", page, *model).output + text_of(page.read_text("utf-8"))))

    suggestions = {quoted or bare for _, text in texts for quoted, bare in COMMAND.findall(text)}
    faults = [fault for name, text in texts for fault in unknown_flags(name, text)]
    faults += filter(None, (failure(suggestion, source, query_file) for suggestion in sorted(suggestions)))

    assert {"decompose", "sql"} <= {suggestion.split()[0] for suggestion in suggestions}
    assert faults == []


def test_a_wrong_suggestion_is_noticed(tmp_path):
    source = job(has_ops=False).write(tmp_path)
    assert unknown_flags("idle", "give --ranks or --gpu, or see `stepclock mfu --seq 8`") == ["idle has no --gpu"]
    assert failure("decompose --by op", source, None) == "`decompose --by op` shows nothing"
    assert "No such option" in failure("idle --gpu H100", source, None)
