# /// script
# dependencies = ["gguf==0.19.0", "huggingface_hub==2.8.0", "ml_dtypes==0.7.0", "safetensors==0.8.0"]
# [tool.cardless]
# conda = ["python=3.13", "pip", "llama.cpp=7880=cuda129*"]
# timeout = 1800
# ///
"""conda-forge's llama.cpp: SmolLM2, from Hugging Face, generates the same text on the device as on the CPU."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import checks
import gguf
import ml_dtypes  # noqa: F401 (gives NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Here are the planets in order from the Sun. The first is Mercury, the second is Venus, and the third"
FOLDER = tempfile.TemporaryDirectory()
HALVES = Path(FOLDER.name, "f16.gguf")


def convert() -> None:
    config, tokenizer = (
        json.loads(Path(hf_hub_download(MODEL, f"{name}.json")).read_text()) for name in ("config", "tokenizer")
    )
    out, heads = gguf.GGUFWriter(HALVES, "llama"), {"q": "num_attention_heads", "k": "num_key_value_heads"}
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config[heads["q"]])
    out.add_head_count_kv(config[heads["k"]])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get))
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        # llama.cpp rotates neighbours, where the model rotates the two halves of a head.
        if count := heads.get(name.split(".")[-2].removesuffix("_proj")):
            values = values.reshape(config[count], 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        out.add_tensor(names.get_name(name, [".weight"]), values.astype(np.float16 if values.ndim > 1 else np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def compare(model: Path, *options: str) -> None:
    texts = []
    for device in ("none", "CUDA0"):
        command = ["llama-completion", "-m", model, "-p", PROMPT, "--device", device, "-ngl", "99", *options]
        start = time.monotonic()
        done = subprocess.run([*command, *"-n 16 -c 256 --temp 0 --no-warmup".split()], capture_output=True, text=True)
        assert done.returncode == 0 and ("CUDA0 model buffer" in done.stderr) == (device != "none"), done.stderr
        texts.append(done.stdout.strip())
        print(f"{device}, {time.monotonic() - start:.1f} s: {texts[-1].removeprefix(PROMPT)!r}")
    assert texts[0] == texts[1] and "Earth" in texts[0]


def halves() -> None:
    compare(HALVES, "--flash-attn", "off")


def quantised_with_flash_attention() -> None:
    model = HALVES.with_stem("q8_0")
    subprocess.run(["llama-quantize", HALVES, model, "q8_0"], check=True, capture_output=True)
    compare(model, "--flash-attn", "on")


convert()
checks.run(halves, quantised_with_flash_attention)
