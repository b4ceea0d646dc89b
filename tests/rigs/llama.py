"""A real model server on loopback: llama.cpp with SmolLM2."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from rigs import gguf_export
from rigs.http import free_port, wait_until_up

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def chat_model_folder():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "model.safetensors", "*.txt"]))


@contextmanager
def llama_server(folder):
    """Gives the server's address."""
    weights, port = folder / "model.gguf", free_port()
    gguf_export.export(chat_model_folder(), weights)
    options = f"--host 127.0.0.1 --port {port} -np 4 --jinja -c 2048 --no-warmup --fit off".split()
    command = ["llama-server", "-m", weights, *options]
    with (folder / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            wait_until_up(f"http://127.0.0.1:{port}/health", process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            weights.unlink()
