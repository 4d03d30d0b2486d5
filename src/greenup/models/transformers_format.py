"""Reading SegFormer checkpoints that transformers saved, in its old key scheme or its new one."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from greenup.core.errors import InputError, cause
from greenup.core.text import read_json, read_text
from greenup.models.card import Origin
from greenup.models.hub import fetch
from greenup.networks.mit import HEADS, MIT_SIZES, REDUCTIONS

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
NVIDIA_LICENCE = "NVIDIA Source Code License for SegFormer: non-commercial use only"

# Applied in order. Each pattern covers the old scheme and the new.
RENAMES = [
    (r"^segformer\.", ""),
    (r"^encoder\.patch_embeddings\.(\d)\.", r"stages.\1.patch_embeddings."),
    (r"^encoder\.layer_norm\.(\d)\.", r"stages.\1.layer_norm."),
    (r"^encoder\.block\.(\d)\.", r"stages.\1.blocks."),
    (r"^stages\.", "encoder.stages."),
    (r"patch_embeddings\.proj\.", "patch."),
    (r"patch_embeddings\.layer_norm\.", "patch_norm."),
    (r"(stages\.\d)\.layer_norm\.", r"\1.norm."),
    (r"layer_norm_1|layernorm_before", "norm1"),
    (r"layer_norm_2|layernorm_after", "norm2"),
    (r"self\.query|q_proj", "query"),
    (r"self\.key|k_proj", "key"),
    (r"self\.value|v_proj", "value"),
    (r"output\.dense|o_proj", "out"),
    (r"self\.sr|sequence_reduction\.sequence_reduction", "reduce"),
    (r"(self|sequence_reduction)\.layer_norm", "reduce_norm"),
    (r"mlp\.(dense1|fc1)", "expand"),
    (r"mlp\.(dense2|fc2)", "contract"),
    (r"mlp\.dwconv\.dwconv", "depthwise"),
    (r"^decode_head\.(linear_c|linear_projections)\.(\d)\.proj", r"decoder.project.\2"),
    (r"^decode_head\.linear_fuse", "decoder.fuse.conv"),
    (r"^decode_head\.batch_norm", "decoder.fuse.norm"),
    (r"^decode_head\.classifier", "decoder.classify"),
]


@dataclass(frozen=True)
class Checkpoint:
    source: str
    weights: dict[str, Tensor]  # under the names of greenup's SegFormer
    config: dict[str, Any]  # empty when there is only a weights file
    preprocessor: dict[str, Any]
    origin: Origin

    @classmethod
    def open(cls, source: str) -> Self:
        """A folder, a weights file or a hub id."""
        path = Path(source)
        if path.is_dir():
            file = next((path / name for name in WEIGHT_FILES if (path / name).is_file()), None)
            if file is None:
                raise InputError(
                    f"{path} has no {' or '.join(WEIGHT_FILES)}. "
                    "Give the folder that transformers' save_pretrained wrote."
                )
        else:
            file = path if path.is_file() else _download(source)
        config = _beside(file, "config.json")
        preprocessor = _beside(file, "preprocessor_config.json")
        weights = {_rename(key): tensor.float() for key, tensor in read_weights(file).items()}
        weights = {
            key: value for key, value in weights.items() if not key.startswith("classifier.")
        }
        origin = Origin(
            origin=path.name if path.exists() else source, licence=_licence(source, file, config)
        )
        return cls(source, weights, config, preprocessor, origin)

    def encoder_name(self) -> str:
        def stage(index: int) -> tuple[int, int]:
            prefix = f"encoder.stages.{index}."
            blocks = {
                key.split(".")[4] for key in self.weights if key.startswith(prefix + "blocks")
            }
            return len(self.weights.get(prefix + "patch.bias", ())), len(blocks)

        found = tuple(zip(*map(stage, range(4)), strict=True))
        names = [name for name, size in MIT_SIZES.items() if (size.channels, size.depths) == found]
        usual = {
            "num_attention_heads": list(HEADS),
            "sr_ratios": list(REDUCTIONS),
            "strides": [4, 2, 2, 2],
            "hidden_act": "gelu",
        }
        if not names or any(self.config.get(key, value) != value for key, value in usual.items()):
            raise InputError(
                f"{self.source} is not a SegFormer on MiT-B0 to B5: its widths, depths, heads or "
                "activation differ. Give a checkpoint of one of those six sizes."
            )
        return names[0]

    def load_into(self, module: nn.Module, prefix: str = "") -> None:
        """Fill `module` from the weights under `prefix`. Every key must find its match."""
        wanted = module.state_dict()
        given = {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}
        strays = [key for key in self.weights if not key.startswith(("encoder.", "decoder."))]
        for fault, keys in (
            ("lacks", [key for key in wanted if key not in given and "num_batches" not in key]),
            ("has the unknown weight", [key for key in given if key not in wanted] + strays),
            (
                "has the wrong shape for",
                [k for k in given if k in wanted and given[k].numel() != wanted[k].numel()],
            ),
        ):
            if keys:
                name = keys[0] if keys[0] in strays else prefix + keys[0]
                raise InputError(
                    f"{self.source} {fault} '{name}'. "
                    "Give an unaltered SegFormer checkpoint that transformers saved."
                )
        # The decoder's projections are linear layers there and 1×1 convolutions here.
        module.load_state_dict(wanted | {k: v.reshape(wanted[k].shape) for k, v in given.items()})


def read_weights(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return dict(torch.load(file, map_location="cpu", weights_only=True))  # runs no code
    except (
        OSError,
        EOFError,
        RuntimeError,
        TypeError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(
            f"{file} is damaged or does not hold plain weights ({cause(error)[:80]}). "
            "Save or download it again, as safetensors."
        ) from None


def _beside(file: Path, name: str) -> dict[str, Any]:
    return read_json(file.with_name(name)) if file.with_name(name).is_file() else {}


def _download(source: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) or Path(source).parent.is_dir():
        raise InputError(
            f"{source} does not exist. Give a folder, a file or a hub id (owner/name)."
        )
    file = fetch(source, WEIGHT_FILES)
    if not file.with_name("config.json").is_file():
        fetch(source, ["config.json"])
        for optional in ("preprocessor_config.json", "README.md"):
            try:
                fetch(source, [optional])
            except InputError:
                continue
    return file


def _rename(key: str) -> str:
    for pattern, replacement in RENAMES:
        key = re.sub(pattern, replacement, key)
    return key


def _licence(source: str, file: Path, config: dict[str, Any]) -> str:
    readme = file.with_name("README.md")
    text = read_text(readme) if readme.is_file() else ""
    if "nvidia/" in f"{source} {config.get('_name_or_path', '')} {text}".lower():
        return NVIDIA_LICENCE
    stated = re.search(r"^license: *(.+)$", text, re.MULTILINE)
    caution = "weights that descend from NVIDIA's SegFormer are for non-commercial use only"
    return f"{stated[1].strip() if stated else 'not stated'}; {caution}"
