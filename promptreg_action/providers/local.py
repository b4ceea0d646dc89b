"""A Hugging Face model, run in this process."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from promptreg_action.change.export import export
from promptreg_action.change.ignored import ignored_paths, link
from promptreg_action.change.paths import join_inside
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.calls import as_json, calls_in
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import ModelSettings

DEFAULT_MAX_NEW_TOKENS = 256
_loaded: dict[str, tuple[Any, Any]] = {}  # the last two: a model that both sides share, and a judge


class LocalProvider(Provider):
    """This provider runs a Hugging Face model with transformers."""

    default_concurrency = 12
    runs_in_process = True

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, origin: Origin) -> None:
        super().__init__(settings, snapshot, origin)
        # One batch at a time uses every core.
        self.batch_size, self.concurrency = self.concurrency, 1
        self._folder = snapshot.repo.root / origin.folder / Path(settings.name).expanduser()
        self._path = join_inside(origin.folder, settings.name)

    def named_files(self) -> set[str]:
        return set(self.snapshot.match(self._path)) if self._path else set()

    @cached_property
    def _weights(self) -> list[object]:
        """Identify the content of a model's folder. For a model on the hub, this is empty."""
        versioned = [[path, self.snapshot.fingerprint(path)] for path in sorted(self.named_files())]
        unversioned = [
            [file.name, file.stat().st_size, file.stat().st_mtime_ns]
            for file in (sorted(self._folder.iterdir()) if self._folder.is_dir() else [])
            if f"{self._path}/{file.name}" not in self.snapshot.entries
        ]
        return [*versioned, *unversioned]

    def identity(self) -> list[object]:
        return [*super().identity(), self._weights]

    @property
    def is_deterministic(self) -> bool:
        return not self.settings.params.get("do_sample", self.settings.params.get("temperature"))

    def prepare(self) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise self.refusal(
                "the local provider needs torch and transformers",
                "Install promptreg's `local` extra. In .pre-commit-config.yaml, give the hook "
                "`additional_dependencies: ['.[local]']`. For the CPU build, see docs/providers.md.",
                "provider",
            )

    def _load(self) -> tuple[Any, Any]:
        name = repr([self.settings.name, self._weights])
        if name not in _loaded:
            for earlier in list(_loaded)[:-1]:
                del _loaded[earlier]
            try:
                if self.named_files():
                    with closing(Scratch()) as scratch:
                        _loaded[name] = _load_model(self._export_folder(scratch.path))
                else:
                    _loaded[name] = _load_model(str(self._folder) if self._weights else self.settings.name)
            except (OSError, ValueError, ImportError) as error:
                raise self.refusal(
                    f"cannot load the model '{self.settings.name}': {str(error).strip().splitlines()[0]}",
                    "Check the name or folder. The first use of a hub model needs the network.",
                ) from error
        return _loaded[name]

    def _export_folder(self, tree: Path) -> str:
        weights = self.snapshot.entries.at(self.named_files())
        export(replace(self.snapshot, entries=weights), tree)
        folder = tree / str(self._path)
        for file in self._folder.iterdir() if self._folder.is_dir() else ():
            # The weights are often too large for git, and lie ignored beside the files that it tracks.
            if (
                f"{self._path}/{file.name}" in ignored_paths(self.snapshot)
                and not (folder / file.name).exists()
            ):
                link(file, folder / file.name)
        return str(folder)

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        tokenizer, model = self._load()
        prompts = [self._encode(tokenizer, model, request) for request in requests]
        limit = getattr(model.config, "max_position_embeddings", None)
        fitting = [tokens for tokens in prompts if limit is None or len(tokens) < limit]
        answers = iter(self._generate(tokenizer, model, fitting, limit) if fitting else [])
        return [
            next(answers)
            if limit is None or len(tokens) < limit
            else Answer(f"The request has {len(tokens)} tokens; the model takes {limit}.", "too_long")
            for tokens in prompts
        ]

    def _encode(self, tokenizer: Any, model: Any, request: Request) -> list[int]:
        messages = list(map(_with_calls_as_text, request.messages))
        if request.tools:
            raise self.refusal(
                "the local provider takes no `tools`", "Describe them in the prompt, and ask for a JSON plan."
            )
        if request.attachments or not all(isinstance(message.get("content"), str) for message in messages):
            raise self.refusal(
                "the local provider takes only text messages", "Write each `content` as a string."
            )
        if not tokenizer.chat_template or model.config.is_encoder_decoder:
            return list(tokenizer.encode("\n\n".join(message["content"] for message in messages)))
        from jinja2 import TemplateError

        try:
            text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        except TemplateError as error:
            raise self.refusal(
                f"the model refuses these messages: {error}", "Change the prompt's roles."
            ) from error
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _options(self) -> dict[str, Any]:
        params = dict(self.settings.params)
        options = {"max_new_tokens": params.pop("max_tokens", DEFAULT_MAX_NEW_TOKENS), "do_sample": False}
        if temperature := params.pop("temperature", 0):
            options.update(do_sample=True, temperature=float(temperature))
        return {**options, **params}

    def _generate(
        self, tokenizer: Any, model: Any, prompts: list[list[int]], limit: int | None
    ) -> list[Answer | NoAnswer]:
        options = self._options()
        batch = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(model.device)
        start = 1 if model.config.is_encoder_decoder else batch["input_ids"].shape[1]
        if limit and start + options["max_new_tokens"] > limit:
            if len(prompts) > 1:  # the longest prompt must not shorten the others' answers
                return [self._generate(tokenizer, model, [tokens], limit)[0] for tokens in prompts]
            options["max_new_tokens"] = limit - start
        allowed = self.settings.timeout * len(prompts)
        began = time.monotonic()
        try:
            output = model.generate(**batch, pad_token_id=tokenizer.pad_token_id, max_time=allowed, **options)
        except (ValueError, TypeError) as error:
            raise self.refusal(f"the model refuses `params`: {error}", "Correct them.", "params") from error
        timed_out = time.monotonic() - began > allowed
        ends = model.generation_config.eos_token_id
        ends = set(ends) if isinstance(ends, list) else {ends}

        def read(prompt: list[int], tokens: list[int]) -> Answer | NoAnswer:
            length = next((index + 1 for index, token in enumerate(tokens) if token in ends), None)
            cut_off = length is None and len(tokens) >= options["max_new_tokens"]
            if length is None and timed_out and not cut_off:
                return NoAnswer(f"the model gave no answer in {self.settings.timeout:g} s", outage=True)
            return Answer(
                text=tokenizer.decode(tokens[:length], skip_special_tokens=True),
                finish="length" if cut_off else "stop",
                input_tokens=len(prompt),
                output_tokens=length or len(tokens),
                model_version=getattr(model.config, "_commit_hash", None),
            )

        return [
            read(prompt, tokens) for prompt, tokens in zip(prompts, output[:, start:].tolist(), strict=True)
        ]


def _with_calls_as_text(message: dict[str, Any]) -> dict[str, Any]:
    if "tool_calls" not in message:
        return message
    return {
        "role": message["role"],
        "content": json.dumps(as_json(calls_in(message["tool_calls"], None)), ensure_ascii=False),
    }


def _load_model(source: str) -> tuple[Any, Any]:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import torch
    import transformers

    transformers.utils.logging.set_tqdm_hook(_no_bar)
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    kind = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    on_gpu = torch.cuda.is_available()
    # Half precision on a CPU is slow, and its answers change with the batch.
    model = kind.from_pretrained(source, dtype="auto" if on_gpu else torch.float32, trust_remote_code=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        source, padding_side="right" if config.is_encoder_decoder else "left", trust_remote_code=False
    )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, model.to("cuda" if on_gpu else "cpu")


def _no_bar(make_bar: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Silence the bar for loading weights; the hub's bar for a download stays."""
    return make_bar(*arguments, **{**options, "disable": True})
