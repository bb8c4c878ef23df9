"""The sentences around the fixes, which the terminal and the page share."""

from stepclock.attribute.advise.results import LEAST_SHARE, Advice, Finding, Together
from stepclock.render.text import ms

_NOTABLE_SHARE = 0.01  # of the step
_REMAINDERS = {"comm": "Comm is exposed", "idle": "In the trace the GPU is idle"}
_NOT_JUDGED = {  # by the warning that says why
    "unknown_gpu": "The GPU's rates are not known, so precision and alignment were not judged.",
    "whole_graphs": "The kernels within CUDA graphs were not recorded, so they were not judged.",
}


def prediction(priced: Finding | Together) -> str:
    wall_ns = priced.predicted_ns + priced.saved_ns
    return (
        f"{ms(wall_ns)} → {ms(priced.predicted_ns)} ms ({ms(priced.low_ns)} to {ms(priced.high_ns)}), "
        f"which saves {priced.saved_ns / wall_ns:.0%}"
    )


def clock_note(advice: Advice) -> str:
    if advice.wall_source == "manifest":
        step, basis = "a step", ", as the manifest has it"
    else:
        step, basis = "a typical step", f" ({ms(advice.wall_low_ns)} to {ms(advice.wall_high_ns)}), by estimate"
    return f"Without the profiler, {step if advice.has_steps else 'the window'} takes {ms(advice.wall_ns)} ms{basis}."


def is_clock_new(advice: Advice) -> bool:
    """Whether the step without the profiler is news to a reader of the split, which gives the manifest's."""
    return (
        advice.wall_source != "manifest" and advice.profiled_ns - advice.wall_ns > _NOTABLE_SHARE * advice.profiled_ns
    )


def closing_notes(advice: Advice) -> list[str]:
    notes = [] if advice.findings else [f"Among the fixes that we know, there is nothing worth over {LEAST_SHARE:.0%}."]
    codes = {warning.code for warning in advice.warnings}
    notes += [note for code, note in _NOT_JUDGED.items() if code in codes]
    if advice.together:
        places = {finding.finding: str(place) for place, finding in enumerate(advice.findings, 1)}
        *first, last = (places[finding] for finding in advice.together.findings)
        notes.append(f"Fixes {', '.join(first)} and {last} together: {prediction(advice.together)}.")
    notes += [
        f"{_REMAINDERS[left.bucket]} for {ms(left.time_ns)} ms, and we know no fix for most of that: {left.reason}."
        for left in advice.remainders
    ]
    if advice.unexplained_ns > LEAST_SHARE * advice.profiled_ns:
        notes.append(f"The trace does not show why the GPU is idle for {ms(advice.unexplained_ns)} ms.")
    return notes + advice.notes
