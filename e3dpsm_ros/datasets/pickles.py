"""Pickles of plain containers and arrays, read without running anything that they name."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from e3dpsm_ros.errors import InputError


class _NumberType:
    """Stands in for numpy.dtype, whose own unpickling can make raw bytes pass for objects."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufUS":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: tuple) -> None:  # type: ignore[override]
        version, shape, number_type, fortran_order, data = state
        super().__setstate__((version, shape, number_type.dtype, fortran_order, data))


def _empty_array(*_: object) -> np.ndarray:
    return _Array(0)


def _array(data: bytes, number_type: _NumberType, shape: tuple, order: Any) -> np.ndarray:
    return np.frombuffer(data, number_type.dtype).reshape(shape, order=order)


def _scalar(number_type: _NumberType, data: bytes) -> object:
    return np.frombuffer(data, number_type.dtype).item()


_ADMITTED = {
    ("collections", "OrderedDict"): OrderedDict,
    ("numpy", "dtype"): _NumberType,
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct
    ("numpy.core.multiarray", "_reconstruct"): _empty_array,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _array,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),  # bytes, up to protocol 2
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.replace("numpy._core", "numpy.core"), name)
        if key not in _ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return _ADMITTED[key]


def load_plain_pickle(path: Path) -> Any:
    """Load a pickle written under NumPy 1 or 2. Anything but containers and arrays is refused."""
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise any kind
            raise InputError(
                f"{path} is not a pickle of plain containers and arrays ({error}); "
                "download or write it again"
            ) from error
