"""Times and profiles vLLM on the models of servers.py, as it is by default and with one thing changed.

    python benchmarks/serving/record_vllm.py OUT llama-8b/default llama-8b/fp8-weights

OUT/MODEL/CHANGE gets the traces `decode`, of a steady batch, and `traffic`, of requests that come and go. truth.json
has the decode step's time without a profiler, and the batches that the scheduler made during each trace.
It needs a GPU. All servers start at once, so they must fit it together. Then each is measured while the
others wait.
"""

import itertools
import json
import os
import random
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from recording import record, saved
from servers import MODELS

STEPS, ROUNDS = 24, 5
NEW_TOKENS = 256  # more than a round makes


class Change(NamedTuple):
    flags: dict  # of vllm.LLM
    batches: int = 1  # times the model's batch


CHANGES = {
    "default": Change({}),
    "eager": Change({"enforce_eager": True}),
    "no-graphs": Change({"compilation_config": {"cudagraph_mode": "NONE"}}),
    "no-overlap": Change({"async_scheduling": False}),
    "flex": Change({"attention_backend": "FLEX_ATTENTION"}),
    "triton": Change({"attention_backend": "TRITON_ATTN"}),
    "fp8-weights": Change({"quantization": "fp8"}),
    "fp8-cache": Change({"kv_cache_dtype": "fp8"}),
    "doubled": Change({}, batches=2),
    # The draft is the same model with one layer.
    "draft": Change({"speculative_config": {"method": "draft_model", "num_speculative_tokens": 3}}),
    "eagle": Change({"speculative_config": {"method": "eagle", "num_speculative_tokens": 3}}),
}


class Server:
    def __init__(self, folder: Path) -> None:
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # so that this process sees the scheduler
        os.environ["VLLM_CACHE_ROOT"] = str(folder / "cache")  # servers that compile at once must not share one
        import vllm

        model, (flags, batches) = MODELS[folder.parent.name], CHANGES[folder.name]
        self.folder, self.batch, self.prompt = folder, model.batch * batches, model.prompt
        if speculation := flags.get("speculative_config"):
            draft = saved(model.config | {"num_hidden_layers": 1}, folder / "draft")
            flags = flags | {"speculative_config": speculation | {"model": draft}}
        token_bytes = 4 * 128 * model.config["num_key_value_heads"] * (model.config["num_hidden_layers"] + 1)
        self.llm = vllm.LLM(
            saved(model.config, folder),
            load_format="dummy",
            skip_tokenizer_init=True,
            enable_prefix_caching=False,
            max_model_len=self.prompt + NEW_TOKENS,
            max_num_seqs=self.batch,
            max_num_batched_tokens=8192,
            gpu_memory_utilization=0.01,  # only checked at the start, since the cache's size is given
            kv_cache_memory_bytes=token_bytes * self.batch * (self.prompt + 2 * NEW_TOKENS),
            profiler_config={
                "profiler": "torch",
                "torch_profiler_dir": str(folder / "traces"),
                "torch_profiler_with_stack": False,
                "torch_profiler_dump_cuda_time_total": False,
                "detailed_trace_annotation": True,
            },
            **flags,
        )
        self.engine, self.numbers, self.random = self.llm.llm_engine, itertools.count(), random.Random(0)
        self.scheduler = self.engine.engine_core.engine_core.scheduler
        self.start_traffic()
        self.step_ms(4 * STEPS)
        self.start_decoding()

    def request(self, prompt: int, new_tokens: int) -> None:
        from vllm import SamplingParams

        sampling = SamplingParams(temperature=0, max_tokens=new_tokens, ignore_eos=True, detokenize=False)
        tokens = self.random.choices(range(1000), k=prompt)
        self.engine.add_request(str(next(self.numbers)), {"prompt_token_ids": tokens}, sampling)

    def start_decoding(self) -> None:
        self.clear()
        for _ in range(self.batch):
            self.request(self.prompt, NEW_TOKENS)
        while len(self.engine.step()) < self.batch:
            pass
        self.step_ms(4)

    def start_traffic(self) -> None:
        self.clear()
        for _ in range(3 * self.batch):
            self.request(self.random.randrange(16, self.prompt), self.random.randrange(4, 32))

    def clear(self) -> None:
        self.engine.abort_request(list(self.scheduler.requests), internal=True)
        for _ in range(3):  # the steps that were under way
            self.engine.step()

    def step_ms(self, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            self.engine.step()
        return 1e3 * (time.perf_counter() - start) / steps

    def profile(self, name: str, steps: int) -> list[dict]:
        """Returns the batches that were scheduled."""
        batches, schedule = [], self.scheduler.schedule

        def noted(*args, **kwargs):
            output = schedule(*args, **kwargs)
            batches.append({"requests": len(output.num_scheduled_tokens), "tokens": output.total_num_scheduled_tokens})
            return output

        self.scheduler.schedule = noted
        self.llm.start_profile()
        self.step_ms(steps)
        self.llm.stop_profile()
        self.scheduler.schedule = schedule
        (trace,) = (self.folder / "traces").glob("*.json.gz")
        trace.rename(self.folder / f"{name}.json.gz")
        return batches

    def measure(self) -> None:
        rounds_ms = []
        for _ in range(ROUNDS):  # timing comes first, since a profiler leaves overhead behind in its process
            self.start_decoding()
            rounds_ms.append(self.step_ms(STEPS))
        print(self.folder, *(f"{ms:.3f}" for ms in rounds_ms), "ms", flush=True)
        self.start_decoding()
        truth = {"step_ms": statistics.median(rounds_ms), "decode": self.profile("decode", STEPS)}
        if self.folder.name in ("default", "eagle"):
            self.start_traffic()
            truth["traffic"] = self.profile("traffic", 4 * STEPS)
        (self.folder / "truth.json").write_text(json.dumps(truth))

    def stop(self) -> None:
        self.engine.engine_core.shutdown()


if __name__ == "__main__":
    record(Server, CHANGES, __doc__)
