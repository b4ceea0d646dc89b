"""Real model servers on loopback: llama.cpp and Ollama, with SmolLM2."""

import os
import shutil
import signal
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


@contextmanager
def ollama_server(folder):
    """Serves the same model under the name `smol`, and gives the server's address."""
    weights, url = folder / "model.gguf", f"http://127.0.0.1:{free_port()}"
    gguf_export.export(chat_model_folder(), weights)
    turn = "<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n"
    template = "{{ range .Messages }}" + turn + "{{ end }}<|im_start|>assistant\n"
    (folder / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{template}"""\n', encoding="utf-8")
    environment = os.environ | {"HOME": str(folder), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    with (folder / "log").open("wb") as log:
        options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        with subprocess.Popen(["ollama", "serve"], start_new_session=True, **options) as process:
            try:
                wait_until_up(url, process)
                subprocess.run(["ollama", "create", "smol"], check=True, **options)
                yield url
            finally:
                os.killpg(process.pid, signal.SIGKILL)  # with the process that runs the model
                weights.unlink()
                shutil.rmtree(folder / ".ollama")
