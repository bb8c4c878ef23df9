"""Times and profiles SGLang on the models of servers.py. Needs a GPU and SGLang.

    python benchmarks/serving/record_sglang.py OUT llama-8b/default llama-8b/eagle

OUT/MODEL/CHANGE gets the trace `decode`, of one batch from its prefill on. truth.json has a decode step's time without
a profiler, and the steps in the trace. All servers start at once, and then each is measured while the others wait.
"""

import json
import random
import statistics
import time
from pathlib import Path

from recording import record, saved
from servers import MODELS

SHORT, LONG, ROUNDS = 24, 120, 5  # new tokens
USUAL = {"attention_backend": "triton", "sampling_backend": "pytorch", "disable_prefill_cuda_graph": True}
SPECULATION = {"speculative_num_steps": 3, "speculative_eagle_topk": 1, "speculative_num_draft_tokens": 4}
CHANGES = {
    "default": {},
    "eager": {"disable_decode_cuda_graph": True},
    "no-overlap": {"disable_overlap_schedule": True},
    "eagle": {"speculative_algorithm": "EAGLE", "speculative_draft_load_format": "dummy", **SPECULATION},
}


class Server:
    def __init__(self, folder: Path) -> None:
        from sglang.srt.entrypoints.engine import Engine

        self.folder, self.model, flags = folder, MODELS[folder.parent.name], USUAL | CHANGES[folder.name]
        if "speculative_algorithm" in flags:
            draft = self.model.config | {"num_hidden_layers": 1, "architectures": ["LlamaForCausalLMEagle"]}
            flags["speculative_draft_model_path"] = saved(draft, folder / "draft")
        self.engine = Engine(
            model_path=saved(self.model.config, folder),
            load_format="dummy",
            skip_tokenizer_init=True,
            host="127.0.0.1",
            grammar_backend="none",
            disable_radix_cache=True,
            max_running_requests=self.model.batch,
            cuda_graph_max_bs_decode=self.model.batch,
            max_total_tokens=self.model.batch * (self.model.prompt + 4 * LONG),
            mem_fraction_static=0.9,
            **flags,
        )
        self.generate(LONG)

    def generate(self, new_tokens: int) -> tuple[float, int]:
        """The time in ms, and the steps that decoded."""
        prompts = [random.choices(range(1000), k=self.model.prompt) for _ in range(self.model.batch)]
        sampling = {"temperature": 0, "max_new_tokens": new_tokens, "ignore_eos": True}
        start = time.perf_counter()
        outputs = self.engine.generate(input_ids=prompts, sampling_params=sampling)
        steps = max(output["meta_info"].get("spec_verify_ct", new_tokens - 1) for output in outputs)
        return 1e3 * (time.perf_counter() - start), steps

    def step_ms(self) -> float:
        """The prefill cancels out of the difference between two lengths."""
        (short_ms, short_steps), (long_ms, long_steps) = self.generate(SHORT), self.generate(LONG)
        return (long_ms - short_ms) / (long_steps - short_steps)

    def measure(self) -> None:
        rounds_ms = [self.step_ms() for _ in range(ROUNDS)]
        print(self.folder, *(f"{ms:.3f}" for ms in rounds_ms), "ms", flush=True)
        self.engine.start_profile(output_dir=str(self.folder / "traces"), with_stack=False, activities=["CPU", "GPU"])
        _, steps = self.generate(SHORT)
        self.engine.stop_profile()
        (trace,) = (self.folder / "traces").glob("*.json.gz")
        trace.rename(self.folder / "decode.json.gz")
        (self.folder / "truth.json").write_text(json.dumps({"step_ms": statistics.median(rounds_ms), "steps": steps}))

    def stop(self) -> None:
        self.engine.shutdown()


if __name__ == "__main__":
    record(Server, CHANGES, __doc__)
