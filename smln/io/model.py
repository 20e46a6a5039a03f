"""Saved models: a zip of one JSON index and plain numpy arrays. Nothing in it is ever executed."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smln.errors import Diagnostic, InputError

MODEL_FORMAT = 1
_INDEX = "smln-model.json"


@dataclass(frozen=True)
class Fitted:
    """What was learned for one statement. `facts` holds only JSON values."""

    name: str
    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


Model = dict[str, Fitted]  # by the statement's text, as `Origin.signature` gives it


def bad_model(path: Path, cause: str, hint: str = "learn it again with `--save-model`") -> InputError:
    return InputError(Diagnostic("bad-model", f"cannot use the model {path}: {cause}", hint=hint))


def read_model(path: Path) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["format"] > MODEL_FORMAT:
                raise bad_model(path, f"it has format {index['format']}, from a later release", "upgrade smln")
            return {
                str(part["statement"]): Fitted(
                    str(part["name"]),
                    dict(part["facts"]),
                    {
                        name: np.load(archive.open(f"{number}/{name}.npy"), allow_pickle=False)
                        for name in part["arrays"]
                    },
                )
                for number, part in enumerate(index["parts"])
            }
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise bad_model(path, str(error.strerror).lower()) from None
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        raise bad_model(path, "it is damaged, or is not an smln model") from None


def check_model_path(path: Path) -> None:
    """Refuse to write over anything but a model."""
    if os.path.lexists(path):
        try:
            read_model(path)
        except InputError:
            message = f"{path} is not a model that smln wrote, so it will not be overwritten"
            raise InputError(Diagnostic("would-overwrite", message, hint="choose another name")) from None


def write_model(path: Path, model: Model) -> None:
    """Whole or not at all."""
    check_model_path(path)
    parts = [
        {"statement": statement, "name": each.name, "facts": each.facts, "arrays": list(each.arrays)}
        for statement, each in model.items()
    ]
    staged = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(_INDEX, "w") as file:
                file.write(json.dumps({"format": MODEL_FORMAT, "parts": parts}).encode())
            for number, each in enumerate(model.values()):
                for name, array in each.arrays.items():
                    with archive.open(f"{number}/{name}.npy", "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
        staged.replace(path)
    except OSError as error:
        raise InputError(Diagnostic("bad-output", f"cannot write {path}: {error.strerror}")) from None
    finally:
        if os.path.lexists(staged):
            staged.unlink()
