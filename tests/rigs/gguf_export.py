"""Convert SmolLM2-135M-Instruct to GGUF, so that tests can serve it with llama-server."""

import json
from pathlib import Path
from typing import Any


def export(model_folder: Path, target: Path) -> None:
    """Write the safetensors model in `model_folder`, with its tokenizer and chat template, to `target`."""
    import gguf
    from safetensors.torch import load_file  # NumPy cannot read the checkpoint's bfloat16.

    config = _read_json(model_folder / "config.json")
    layers = config["num_hidden_layers"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = _read_json(model_folder / "tokenizer.json")
    vocab = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    # Left out, llama.cpp splits text by other rules than the model was trained on.
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The chat template writes it.
    writer.add_chat_template(_read_json(model_folder / "tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(model_folder / "model.safetensors").items():
        # float32 holds bfloat16 exactly, which keeps answers comparable with transformers'.
        weights = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            # Rotary embedding pairs the two halves of a head in transformers, but neighbours in llama.cpp.
            halves = weights.reshape(count, 2, -1, weights.shape[-1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
