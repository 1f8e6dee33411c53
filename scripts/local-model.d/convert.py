"""Convert a SmolLM2 checkpoint to 16-bit GGUF. Usage: convert.py DIR OUTPUT

The converter that comes with llama.cpp needs torch; one model family needs only numpy.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray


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
    writer.add_name("SmolLM2")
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


def add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kinds.CONTROL if token in special else kinds.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # The first token is <|im_start|>, which the chat template already writes.
    writer.add_add_bos_token(False)


def convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tensors = map_tensors(source / "model.safetensors")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])

    writer = gguf.GGUFWriter(output, "llama")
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
