"""The models that are served, with random weights."""

from typing import NamedTuple


def decoder(architecture: str, hidden: int, mlp: int, layers: int, heads: int, kv_heads: int, vocabulary: int, **more):
    return {
        "architectures": [f"{architecture}ForCausalLM"],
        "model_type": architecture.lower().replace("moe", "_moe"),
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": 128,
        "vocab_size": vocabulary,
        "max_position_embeddings": 8192,
        "dtype": "bfloat16",
        **more,
    }


class Model(NamedTuple):
    config: dict
    batch: int
    prompt: int  # tokens


EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
MODELS = {
    "llama-8b": Model(decoder("Llama", 4096, 14336, 8, 32, 8, 128256), 32, 2048),  # cut to 8 layers
    "qwen-1.7b": Model(decoder("Qwen3", 2048, 6144, 28, 16, 8, 151936), 16, 1024),
    "qwen-30b": Model(decoder("Qwen3Moe", 2048, 6144, 4, 32, 4, 151936, **EXPERTS), 16, 4096),  # cut to 4 layers
    "llama-70b": Model(decoder("Llama", 8192, 28672, 3, 64, 8, 32000), 8, 4096),  # cut to 3 layers
    "qwen-14b": Model(decoder("Qwen3", 5120, 17408, 6, 40, 8, 151936), 24, 2048),  # cut to 6 layers
    "llama-3b": Model(decoder("Llama", 3072, 8192, 16, 24, 8, 128256), 12, 3072),  # cut to 16 layers
}
