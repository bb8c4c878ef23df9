"""Fixes for inference alone."""

from stepclock.attribute.advise.fixes.fix import Evidence, Fix, Words
from stepclock.attribute.serving.words import TITLES
from stepclock.render.text import ms


def _quantised_weights(found: Evidence) -> Words:
    return Words(
        "The weights could be quantised to 8 bits",
        found.takes("products with 16-bit weights"),
        "",
        "It changes numerics: check the model's quality. Weights of 4 bits speed up decoding further, but not prefill.",
    )


def _quantised_cache(found: Evidence) -> Words:
    return Words(
        "The KV cache could be quantised to 8 bits",
        found.takes("attention kernels of decoding"),
        "",
        "It changes numerics, and makes room for twice the tokens. A trace may not show that the cache has 8 bits "
        "already.",
    )


def _slow_part(found: Evidence) -> Words:
    part, floor_ns = (found.largest.detail or "").split()
    return Words(
        f"The part that is furthest from its limit: {TITLES[part]}",
        f"{found.takes('kernels')}, and their bytes and FLOPs allow {ms(float(floor_ns))}",
        "Try the engine's other kernels for this part, or tune them for this GPU and these shapes.",
        "The prediction is for kernels as near their limit as good ones get, which may not exist for these shapes.",
    )


FIXES = (
    Fix("quantised_weights", _quantised_weights, "serving", ("inference",), doubt=1.25, is_option=True),
    Fix("quantised_cache", _quantised_cache, "serving", ("inference",), doubt=1.25, is_option=True),
    Fix("slow_part", _slow_part, "kernels", ("inference",), doubt=1.4),
)
# It makes a step longer, so it is priced like a fix and told as a note.
LARGER_BATCH = Fix("larger_batch", lambda found: Words("A larger batch", "", ""), "serving", ("inference",))
