"""Read the tensors in a PyTorch checkpoint without running anything that the file names.

`torch.load` either runs the file's code or, with `weights_only`, refuses the settings objects that
Lightning saves. Here every class or function that the file names becomes an inert stand-in.
"""

import io
import pickle
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from e3dpsm_ros.errors import InputError

MAX_ENTRY_BYTES = 256 * 2**20  # ten times all the authors' weights
_DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
}


@dataclass(frozen=True, slots=True)
class StoredTensor:
    """A tensor that has not been read yet, so that the optimiser's state costs nothing."""

    shape: tuple[int, ...]
    read: Callable[[], Tensor]


def _stand_in(name: str) -> type:
    """A class that takes whatever a pickle does to it, and keeps only dictionary items."""

    def ignore(*_: Any, **__: Any) -> None:
        pass

    methods = dict.fromkeys(("__init__", "__call__", "__setstate__", "append", "extend"), ignore)
    return type(name, (dict,), {**methods, "__hash__": object.__hash__})


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._root = archive.namelist()[0].partition("/")[0]
        super().__init__(io.BytesIO(self._entry("data.pkl")))

    def find_class(self, module: str, name: str) -> Any:
        # Each is made anew, since a pickle can set attributes on what it is given.
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: StoredTensor(
                tuple(shape), lambda: self._read(storage).as_strided(shape, strides, offset)
            )
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return _stand_in(name)

    def persistent_load(self, storage: Any) -> Any:
        return storage

    def _read(self, storage: tuple) -> Tensor:
        _, kind, key, *_ = storage
        if kind.__name__ not in _DTYPES:
            raise InputError(f"it is held in a {kind.__name__}, not as real numbers")
        return torch.frombuffer(bytearray(self._entry(f"data/{key}")), dtype=_DTYPES[kind.__name__])

    def _entry(self, name: str) -> bytes:
        entry = self._archive.getinfo(f"{self._root}/{name}")
        if entry.file_size > MAX_ENTRY_BYTES:
            raise InputError(f"{name} is over the limit of {MAX_ENTRY_BYTES >> 20} MB")
        return self._archive.read(entry)


def read_weights(
    path: Path, choose: Callable[[dict[str, StoredTensor]], dict[str, StoredTensor]]
) -> dict[str, Tensor]:
    """Read as float32 those tensors of a Lightning checkpoint or state dict that `choose` keeps."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            content = _Unpickler(archive).load()
            weights = content.get("state_dict", content)
            stored = {
                key: value
                for key, value in weights.items()
                if isinstance(key, str) and isinstance(value, StoredTensor)
            }
        except Exception as error:  # a damaged pickle can raise any error at all
            raise InputError(
                f"{path} is not a whole PyTorch checkpoint ({error!r}); download it again"
            ) from error
        tensors = {}
        for key, value in choose(stored).items():
            try:
                tensors[key] = value.read().float()
            except Exception as error:
                raise InputError(
                    f"{key} in {path} cannot be read ({error!r}); download the file again"
                ) from error
        return tensors
