"""Finds the config that a user's `--model` means."""

import difflib
import json
import os
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from stepclock.base.errors import StepclockError
from stepclock.specs.models.configs import shape_of, with_layers
from stepclock.specs.models.shape import ModelShape

ModelSource = str | os.PathLike[str] | Mapping[str, Any]

_LARGEST_CONFIG = 16 * 2**20  # bytes; anything larger is the weights, given by mistake


def load_model(source: ModelSource | ModelShape, *, layers: int | None = None) -> ModelShape:
    """The shape of a preset, a config.json or its folder, a hub id, or a config as a dict or as JSON text."""
    if isinstance(source, ModelShape):
        shape = source
    else:
        config = read_config(source)
        name = str(config.pop("name"))
        shape = shape_of(config, name)
        preset = _presets().get(find_preset(name) or "", {})
        shape = replace(shape, seq=preset.get("seq") or shape.positions or None)
    return shape if layers is None else with_layers(shape, layers)


def read_config(source: ModelSource) -> dict[str, Any]:
    """The config as it is, whatever its architecture, with a `name` added. A local path wins over a preset."""
    if isinstance(source, Mapping):
        return {**source, "name": source.get("name") or source.get("_name_or_path") or "the model"}
    text = os.fspath(source).strip()
    if text.startswith("{"):
        return {"name": "the model", **_parse(text, "--model")}
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return {**_read(path), "name": text}
    if os.path.isfile(path / "config.json"):  # noqa: PTH113
        return {**_read(path / "config.json"), "name": text}
    if preset := find_preset(text):
        return {**deepcopy(_presets()[preset]["config"]), "name": preset}
    if os.path.isdir(path):  # noqa: PTH112
        raise StepclockError(f"the folder {text} holds no config.json")
    if text.endswith(".json") or text.startswith((".", "/", "~")):
        raise StepclockError(f"no such model config: {text}")
    if re.fullmatch(r"[\w.-]+/[\w.-]+", text):
        return {**_read(_download(text)), "name": text}
    close = difflib.get_close_matches(text.lower(), preset_names(), n=1)
    hint = f"did you mean {close[0]}?" if close else f"the presets are {', '.join(preset_names())}."
    raise StepclockError(f"unknown model {text!r}: {hint} A config.json or a hub id (owner/name) also works")


def preset_names() -> list[str]:
    return list(_presets())


def find_preset(name: str) -> str | None:
    """The preset that a name such as `Llama-3.1-8B`, `llama3.1_8b` or `meta-llama/Meta-Llama-3.1-8B` spells."""
    owner, _, model = name.rpartition("/")
    for preset, entry in _presets().items():
        # Anyone can publish another shape under a famous name, so a hub id must name the publisher.
        by_publisher = not owner or owner.lower() == entry.get("publisher", "").lower()
        if by_publisher and _plain(model) in map(_plain, (preset, *entry.get("aliases", ()))):
            return preset
    return None


def _plain(name: str) -> str:
    bare = re.sub(r"^meta[-_ ]|([-_ ](instruct|chat|base|hf|it|v0\.1))+$", "", name.lower())
    return re.sub(r"[-_.: ]", "", bare)


@cache
def _presets() -> dict[str, dict[str, Any]]:
    import yaml  # here, since most reports name no model

    text = files("stepclock.specs.models").joinpath("presets.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_CONFIG:
            raise StepclockError(f"{path} is too large to be a config.json")
        return _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise StepclockError(f"cannot read {path}: {error.strerror}") from error


def _parse(document: str | bytes, origin: str) -> dict[str, Any]:
    try:
        config = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise StepclockError(f"{origin} is not valid JSON: {error}") from error
    if not isinstance(config, dict):
        raise StepclockError(f"{origin} must hold a JSON object, as a config.json does")
    return config


def _download(hub_id: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise StepclockError(
            f"{hub_id} is no local path, and a hub id needs `pip install huggingface_hub`; or give its config.json"
        ) from error
    try:
        return Path(hf_hub_download(hub_id, "config.json"))
    except Exception as error:  # The client raises its own errors, its HTTP library's and OSError.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise StepclockError(f"{hub_id} is no local path, and the hub gave no config.json for it: {reason}") from error
