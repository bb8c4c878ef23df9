"""Generates text with random weights at several batch sizes, and times each token. It knows nothing of stepclock.

Prints a line of JSON for each call of generate().
"""

import argparse
import itertools
import json
import time

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, Qwen3MoeConfig

HEADS = {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
CONFIGS = {
    # Llama 3.1 8B, cut to 8 layers
    "dense": LlamaConfig(hidden_size=4096, intermediate_size=14336, num_hidden_layers=8, vocab_size=128256, **HEADS),
    "experts": Qwen3MoeConfig(hidden_size=2048, num_hidden_layers=4, num_experts=128, num_experts_per_tok=8, **HEADS),
    "tiny": LlamaConfig(hidden_size=64, intermediate_size=176, num_hidden_layers=2, num_attention_heads=4),
}


class TokenClock:
    """A streamer: generate() hands it the prompt, and then each new token once that has reached the host."""

    def __init__(self) -> None:
        self.instants_ns: list[int] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.instants_ns.append(time.perf_counter_ns())

    def end(self) -> None:
        pass


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", choices=CONFIGS, default="dense")
parser.add_argument("--batches", type=int, nargs="+", required=True)
parser.add_argument("--prompt", type=int, required=True, help="tokens")
parser.add_argument("--new", type=int, required=True, help="tokens")
parser.add_argument("--rounds", type=int, required=True)
args = parser.parse_args()

device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
with torch.device(device):
    model = AutoModelForCausalLM.from_config(CONFIGS[args.model], dtype=dtype).eval()

for number, batch in itertools.product(range(args.rounds), args.batches):
    prompts, clock = torch.randint(3, model.config.vocab_size, (batch, args.prompt), device=device), TokenClock()
    model.generate(prompts, min_new_tokens=args.new, max_new_tokens=args.new, pad_token_id=0, streamer=clock)
    first_ns, *later_ns = (end - start for start, end in itertools.pairwise(clock.instants_ns))
    print(json.dumps({"round": number, "batch": batch, "prefill": [first_ns], "decode": later_ns}), flush=True)
