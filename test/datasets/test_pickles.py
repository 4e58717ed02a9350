"""The unpickler admits containers and arrays, and runs nothing."""

import os
import pickle
from collections import OrderedDict

import numpy as np
import pytest

from e3dpsm_ros.datasets.pickles import load_plain_pickle
from e3dpsm_ros.errors import InputError


def load(tmp_path, data):
    (tmp_path / "labels.pickle").write_bytes(data)
    return load_plain_pickle(tmp_path / "labels.pickle")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_of_any_layout_come_back(tmp_path, protocol):
    table = np.arange(48.0).reshape(16, 3)
    arrays = [table, table.T, table[::2], table.astype(">f4"), table > 5]
    value = {"arrays": arrays, "scalar": np.int64(7), "more": OrderedDict(a=(None, "b"))}
    loaded = load(tmp_path, pickle.dumps(value, protocol))
    for ours, theirs in zip(loaded["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert (loaded["scalar"], loaded["more"]) == (7, {"a": (None, "b")})


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_pickles_of_numpy_1_and_2_load(tmp_path, module):
    data = pickle.dumps(np.arange(3), 2).replace(b"numpy._core", b"numpy.core")
    assert load(tmp_path, data.replace(b"numpy.core", module)).tolist() == [0, 1, 2]


def test_a_pickle_that_calls_a_function_is_refused_and_does_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"asks for \w+\.mkdir"):
        load(tmp_path, pickle.dumps([MakesAFolder()]))
    assert not (tmp_path / "ran").exists()


def test_an_array_of_objects_is_refused(tmp_path):
    with pytest.raises(InputError, match="array of object"):
        load(tmp_path, pickle.dumps(np.array([{}, None])))


def test_a_download_cut_short_anywhere_is_named(tmp_path):
    data = pickle.dumps([{"ego_j3d": np.zeros((2, 3))}], 4)
    for end in range(len(data)):
        with pytest.raises(InputError, match=r"labels\.pickle is not a pickle"):
            load(tmp_path, data[:end])
