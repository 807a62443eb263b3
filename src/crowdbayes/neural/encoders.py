"""Pretrained encoders for texts and images. Only safetensors weights are read, and no code of a model is run."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from crowdbayes._errors import InputError, optional, quoted
from crowdbayes.io.images import open_image
from crowdbayes.neural.devices import pick_device

DEFAULTS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]  # settings, weights and vocabularies
MOST_TOKENS = 512


class Encoder:
    """Finds its files at once, and loads the model only when something is not in the cache."""

    def __init__(self, name: Any, kind: str, device: Any = "auto", revision: str | None = None) -> None:
        """name is a folder or a name on the model hub, or None or "auto" for the default of the kind."""
        if not isinstance(name, str | os.PathLike | None):
            raise InputError(f"encoder must be a model's name on the hub or its folder, not {type(name).__name__}")
        self.name, self.kind = DEFAULTS[kind] if name in (None, "auto") else os.fspath(name), kind
        self.device, self.revision = pick_device(device), None
        if Path(self.name).is_dir():
            self.name = str(folder := Path(self.name).resolve())
        else:
            self.revision = (folder := _downloaded(self.name, revision)).name
        self.folder = folder
        if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
            raise InputError(
                f"the encoder {self.name} needs a config.json and weights in a .safetensors file, as save_pretrained "
                "writes them. Pickled weights are never loaded"
            )

    @cached_property
    def fingerprint(self) -> str:
        whole = hashlib.sha256(self.kind.encode())
        for file in sorted(file for pattern in FILES for file in self.folder.glob(pattern)):
            with file.open("rb") as content:
                whole.update(hashlib.file_digest(content, "sha256").digest())
        return whole.hexdigest()[:32]

    def __call__(self, items: Sequence[Any]) -> Any:
        """A row for each text or image file."""
        prepare, model = self._loaded
        with torch.inference_mode():
            return (_of_texts if self.kind == "text" else _of_images)(items, prepare, model).float().cpu().numpy()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        library, safely = optional("transformers", "neural"), {"trust_remote_code": False, "local_files_only": True}
        try:
            with _quiet(library.utils.logging):
                model = library.AutoModel.from_pretrained(self.folder, use_safetensors=True, **safely)
                model = getattr(model, "text_model" if self.kind == "text" else "vision_model", model)
                model = model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
                if model.main_input_name != ("input_ids" if self.kind == "text" else "pixel_values"):
                    raise ValueError("it is a model of something else")
                reader = library.AutoTokenizer if self.kind == "text" else library.AutoImageProcessor
                prepare = reader.from_pretrained(self.folder, **safely)
        except Exception as error:  # each of the libraries has its own kinds
            reason = (
                "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else _brief(error)
            )
            remedy = (
                "check that transformers can be imported"
                if self.name == DEFAULTS[self.kind]
                else f"try {DEFAULTS[self.kind]}"
            )
            raise InputError(f"cannot use {self.name} as an encoder of {self.kind}s ({reason}); {remedy}") from error
        if self.kind == "text":
            prepare.pad_token, prepare.padding_side = prepare.pad_token or prepare.eos_token, "right"
        return prepare, model.float().to(self.device).eval()


def _downloaded(name: str, revision: str | None) -> Path:
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"the encoder {name} is no folder, and no model's name such as {DEFAULTS['text']}")
    hub, bars = optional("huggingface_hub", "neural"), optional("huggingface_hub.utils", "neural")
    with ExitStack() as after:
        try:
            if hub.try_to_load_from_cache(name, "config.json") and not bars.are_progress_bars_disabled():
                bars.disable_progress_bars()  # there is nothing to fetch
                after.callback(bars.enable_progress_bars)
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=FILES, ignore_patterns=["*/*"]))
        except Exception as error:
            raise InputError(
                f"the encoder {quoted(name)} is no folder, and could not be fetched from the model hub "
                f"({_brief(error)}); check its name and the connection, or download it elsewhere and name its folder"
            ) from error


def _of_texts(texts: Sequence[str], tokenizer: Any, model: Any) -> Tensor:
    """The mean over the tokens."""
    longest = min(
        MOST_TOKENS, tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", MOST_TOKENS)
    )
    batch = tokenizer(list(texts), padding=True, truncation=True, max_length=longest, return_tensors="pt").to(
        model.device
    )
    states = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).last_hidden_state
    used = batch["attention_mask"][..., None]
    mean: Tensor = (states * used).sum(dim=1) / used.sum(dim=1).clamp(min=1)
    return mean


def _of_images(files: Sequence[Path], processor: Any, model: Any) -> Tensor:
    """The mean over the image; of a transformer, with its class token beside that."""
    pixels = torch.cat(
        [processor(open_image(file).convert("RGB"), return_tensors="pt")["pixel_values"] for file in files]
    )
    states: Tensor = model(pixel_values=pixels.to(model.device)).last_hidden_state
    return states.mean(dim=(2, 3)) if states.ndim == 4 else torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """It would list the weights of the classifier's head, which an encoder has no use for."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _brief(error: Exception) -> str:
    return " ".join(str(error).split()).split(". ")[0][:200] or type(error).__name__
