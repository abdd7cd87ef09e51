"""A Hugging Face model's `config.json`: finding it, and the sizes of the tables that Transformers builds from it."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import reading
from firstfault.core.wording import reason

IGNORE_INDEX = -100

_LARGEST = 16 << 20
_POSITIONS = ("max_position_embeddings", "n_positions", "max_target_positions")
_SIZES = ("vocab_size", "decoder_vocab_size", "type_vocab_size", "num_labels", *_POSITIONS)

# The families below are those of Transformers 5.27, by `model_type` without its hyphens and underscores.
_PLAIN_TABLE = re.compile(
    "albert|bert|bertgeneration|bigbird|bigbirdpegasus|blenderbot|blenderbotsmall|bros|clip|convbert|deberta|debertav2"
    "|distilbert|electra|ernie|flaubert|fnet|gpt2|gptbigcode|gptneo|imagegpt|layoutlm|layoutlmv2|marian|megatronbert"
    "|mobilebert|openaigpt|pegasus|rembert|rocbert|roformer|siglip|siglip2|splinter|squeezebert|whisper|xlm"
)
_SHIFTED_TABLE = re.compile("bart|biogpt|mbart|mra|mvp|nystromformer|opt|plbart|yoso")
"""These add 2 to each position, and have 2 more rows for it."""
_TABLE_AFTER_PADDING = re.compile(
    "camembert|data2vectext|esm|ibert|layoutlmv3|lilt|longformer|luke|markuplm|mpnet|roberta|robertaprelayernorm"
    "|xlmroberta|xlmrobertaxl|xmod"
)
"""These count from the padding id plus one, so a table of 514 rows serves 512 tokens."""
_GROWING_TABLE = re.compile("fsmt|m2m100|nllbmoe|xglm")
_COMPUTED_POSITIONS = re.compile("rope|rotary|alibi|rms_norm_eps")  # Early Llama configs leave their rotation unsaid.
_EXTRA_TOKENS = {"mllama": 8, "moshi": 1}
_UNKNOWN_TOKENS = re.compile("cpmant|kyutaispeechtotext|musicgen.*")
_PREDICTS_TOKENS = re.compile("LMHead|CausalLM|MaskedLM|Generation|MTModel|PreTraining|EncoderDecoder")
_PLACEHOLDER = re.compile("(image|video|audio)_token_(index|id)")


class Size(NamedTuple):
    number: int
    origin: str
    """The keys that give it."""


class Positions(NamedTuple):
    longest: Size
    is_table: bool
    """Otherwise they are computed, and a longer sequence need not fail."""
    ids: Size | None = None


class ModelConfig:
    """Each size is None where the file does not settle it."""

    def __init__(self, path: str, keys: dict[str, object]) -> None:
        for key in _SIZES:
            if keys.get(key) is not None and type(keys[key]) is not int:
                raise FirstfaultError(f"{path}: {key} is {json.dumps(keys[key])[:40]}, but must be an integer")
        self.path, self.keys = path, keys
        self.head = str(heads[0]) if isinstance(heads := keys.get("architectures"), list) and heads else ""
        self.predicts_tokens = not self.head or bool(_PREDICTS_TOKENS.search(self.head))
        name = keys.get("model_type") or re.split("For[A-Z]|LMHead|MTModel|Model", self.head)[0]
        self.family = re.sub("text_model$|[-_]", "", str(name).lower())

    def part(self, *names: str) -> ModelConfig:
        """The first of these nested models that there is, over the settings of the whole."""
        inner = next((part for name in names if isinstance(part := self.keys.get(name), dict)), {})
        return ModelConfig(self.path, self.keys | inner | {"architectures": self.keys.get("architectures")})

    def size(self, *keys: str) -> Size | None:
        """From the first of these keys that has one."""
        sizes = (Size(value, key) for key in keys if type(value := self.keys.get(key)) is int and value > 0)
        return next(sizes, None)

    def tokens(self) -> Size | None:
        size = self.size("src_vocab_size", "vocab_size")
        if size is None or _UNKNOWN_TOKENS.fullmatch(self.family):
            return None
        added = self.size("additional_vocab_size")
        extra = added.number if added else _EXTRA_TOKENS.get(self.family, 0)
        return Size(size.number + extra, f"{size.origin} (plus the {extra} that this model adds)") if extra else size

    def decoder_tokens(self) -> Size | None:
        shared = self.family == "marian" and self.keys.get("share_encoder_decoder_embeddings", True)
        return (None if shared else self.size("tgt_vocab_size", "decoder_vocab_size")) or self.tokens()

    def placeholders(self) -> list[Size]:
        """The model swaps these for an image or a sound before the lookup, so they may lie outside the vocabulary."""
        return [
            Size(value, key) for key, value in self.keys.items() if _PLACEHOLDER.fullmatch(key) and type(value) is int
        ]

    def positions(self) -> Positions | None:
        if (size := self.size(*_POSITIONS)) is None:
            return None
        if (
            self.keys.get("position_embedding_type") not in (None, "absolute")
            or self.keys.get("position_biased_input") is False
            or _GROWING_TABLE.fullmatch(self.family)
            or any(_COMPUTED_POSITIONS.search(key) and value is not False for key, value in self.keys.items())
        ):
            return Positions(size, is_table=False)
        if "auto_map" in self.keys:  # The model brings its own code.
            return None
        if _TABLE_AFTER_PADDING.fullmatch(self.family):
            padding = self.keys.get("pad_token_id", 0 if self.family in ("lilt", "markuplm") else 1)
            skipped = 2 if self.family == "mpnet" else padding + 1 if type(padding) is int else 0
            longest = Size(size.number - skipped, f"{size.origin} (less the {skipped} that it skips)")
            return Positions(longest, True, size)
        if _PLAIN_TABLE.fullmatch(self.family):
            return Positions(size, True, size)
        return Positions(size, True) if _SHIFTED_TABLE.fullmatch(self.family) else None

    def classes(self) -> Size | None:
        if "Classification" not in self.head and "SemanticSegmentation" not in self.head:
            return None
        names = self.keys.get("id2label")
        # Transformers leaves both keys out of the file when there are two labels, its default.
        size = Size(len(names), "id2label") if isinstance(names, dict) else self.size("num_labels")
        size = size or Size(2, "num_labels")
        is_scored = size.number < 2 or self.keys.get("problem_type") in ("regression", "multi_label_classification")
        return None if is_scored else size

    def ignored_label(self) -> int:
        named = (self.keys.get(key) for key in ("semantic_loss_ignore_index", "loss_ignore_index", "ignore_index"))
        usual = 255 if "SemanticSegmentation" in self.head else IGNORE_INDEX
        return next((value for value in named if type(value) is int), usual)


def load_config(name: str) -> ModelConfig:
    """From a file, a model's folder, or the id of a model that has been downloaded."""
    path = os.path.join(name, "config.json") if os.path.isdir(name) else name
    if not os.path.lexists(name) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?", name) and name[-5:] != ".json":
        path = _cached(name)
    try:
        with reading(path), open(path, "rb") as file:
            keys = json.loads(file.read(_LARGEST))
    except (ValueError, RecursionError) as error:
        raise FirstfaultError(f"{path} is not a model's config.json: {reason(error)}") from None
    if not isinstance(keys, dict):
        raise FirstfaultError(f"{path} is not a model's config.json: it holds no JSON object")
    return ModelConfig(path, keys)


def _cached(name: str) -> str:
    setting = os.environ.get
    home = setting("HF_HOME") or os.path.join(setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    model, _, revision = name.partition("@")
    folder = Path(os.path.expandvars(cache), f"models--{model.replace('/', '--')}").expanduser()
    with suppress(OSError, ValueError):  # A commit has no reference, nor has a model that was fetched by one.
        revision = (folder / "refs" / (revision or "main")).read_text().strip()
    found = sorted(path for path in folder.glob("snapshots/*/config.json") if path.parent.name.startswith(revision))
    if len(found) > 1:
        commits = ", ".join(path.parent.name[:12] for path in found)
        raise FirstfaultError(f"--config {name}: the cache has several revisions; give {model}@ and one of {commits}")
    if not found:
        raise FirstfaultError(
            f"--config {name}: no such file, and no such model in the Hugging Face cache at {folder.parent}; "
            f"get it with `hf download {model} config.json`"
        )
    return str(found[0])
