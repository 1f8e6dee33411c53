"""Convert a checkpoint to 16-bit GGUF. Usage: convert.py DIR OUTPUT

The converter that comes with llama.cpp needs torch; these three models need only numpy.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# llama.cpp's architecture and pre-tokenizer for each `model_type`. SmolLM2's is "llama".
FAMILIES = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "granite": (gguf.MODEL_ARCH.GRANITE, "refact"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "llama-bpe"),
}
# A server leaves control tokens out of a reply, but needs this one to find Granite's calls.
CALL_TOKEN = "<|tool_call|>"


def map_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map a safetensors file, giving each tensor as raw bfloat16 bits."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    data = np.memmap(path, dtype="<u2", mode="r", offset=8 + header_size)
    tensors: dict[str, NDArray[np.uint16]] = {}
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, expected BF16")
        start, end = entry["data_offsets"]
        tensors[name] = data[start // 2 : end // 2].reshape(entry["shape"])
    return tensors


def widen(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    # numpy has no bfloat16, which is the upper half of a float32.
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def interleave(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    # Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours.
    rows = np.arange(len(weight)).reshape(heads, 2, -1)
    return weight[rows.transpose(0, 2, 1).ravel()]


def stored_type(tensor: NDArray[Any]) -> np.dtype[Any]:
    # The CPU kernels want norm weights in 32 bits.
    return np.dtype(np.float32 if tensor.ndim == 1 else np.float16)


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(config["rope_theta"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    ids: dict[str, int] = dict(tokenizer["model"]["vocab"])
    kinds = dict.fromkeys(ids, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        token = added["content"]
        is_control = added["special"] and token != CALL_TOKEN
        ids[token] = added["id"]
        kinds[token] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    tokens = sorted(ids, key=ids.__getitem__)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(FAMILIES[config["model_type"]][1])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds[token] for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # Each chat template writes the first token itself.
    writer.add_add_bos_token(False)


def convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tensors: dict[str, NDArray[np.uint16]] = {}
    for shard in sorted(source.glob("model*.safetensors")):
        tensors |= map_tensors(shard)
    architecture = FAMILIES[config["model_type"]][0]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])

    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[architecture])
    add_architecture(writer, config)
    add_tokenizer(writer, config, tokenizer)
    # Declaring every tensor first lets the data stream through one tensor at a time.
    for name, bits in tensors.items():
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed is None:
            sys.exit(f"{source}: {name} has no GGUF name")
        dtype = stored_type(bits)
        writer.add_tensor_info(renamed, bits.shape, dtype, bits.size * dtype.itemsize)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    for name, bits in tensors.items():
        weight = widen(bits)
        if name.endswith("q_proj.weight"):
            weight = interleave(weight, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weight = interleave(weight, config["num_key_value_heads"])
        writer.write_tensor_data(weight.astype(stored_type(bits)))
    writer.close()


if __name__ == "__main__":
    directory, target = sys.argv[1:]
    convert(Path(directory), Path(target))
