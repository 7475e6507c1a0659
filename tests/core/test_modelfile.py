import json
import pickle
import struct
import threading
import zipfile

import numpy as np
import pytest

import cogkr
from cogkr import CogKRError
from cogkr.core import modelfile

ARRAYS = {"a": np.arange(7, dtype=np.int8), "b/é": np.eye(3, dtype=np.float32), "none": np.empty((0, 3), np.int64)}


@pytest.fixture
def path(tmp_path):
    modelfile.write(tmp_path / "m.cogkr", {"model": "toy"}, {"entities": ["\ud800", "ü"]}, ARRAYS)
    return tmp_path / "m.cogkr"


def rewritten(source, target, **changes):
    manifest, catalog, arrays = modelfile.read(source)
    modelfile.write(target, manifest | changes, catalog, arrays)
    return target


def test_round_trip_gives_writable_arrays(path):
    manifest, catalog, arrays = modelfile.read(path)
    assert (manifest["version"], manifest["model"], catalog) == (1, "toy", {"entities": ["\ud800", "ü"]})
    np.testing.assert_equal(arrays, ARRAYS)
    assert all(type(array) is np.ndarray and array.flags.writeable for array in arrays.values())


def test_arrays_can_be_mapped_in_place(path):
    with zipfile.ZipFile(path) as archive, open(path, "rb") as file:
        file.seek(archive.getinfo("b/é.npy").header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        assert file.tell() % 64 == 0
        np.testing.assert_array_equal(np.memmap(path, dtype, "r", file.tell(), shape), np.eye(3))


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(CogKRError, match="truncated or damaged" if size > 70 else str(path.name)):
            modelfile.read(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, expected, refused = path.read_bytes(), modelfile.read(path), 0
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(modelfile.read(path), expected)
        except CogKRError:
            refused += 1
    assert refused > len(whole) / 6


def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"weights": 1}))
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "other"}))
    for name in ("pickle", "zip", "."):
        with pytest.raises(CogKRError, match="not a cogkr model"):
            cogkr.load(tmp_path / name)
    with pytest.raises(CogKRError, match="no model file"):
        cogkr.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "newer cogkr"),
        ({"model": "later"}, "'later' model, which this cogkr lacks"),
        ({"config": {"depth": 3}}, r"settings that this cogkr lacks \(depth\)"),
        ({"trained_entities": 10**6}, "damaged"),
    ],
)
def test_files_that_this_version_cannot_use_are_refused(toy_file, tmp_path, changes, message):
    with pytest.raises(CogKRError, match=message):
        cogkr.load(rewritten(toy_file, tmp_path / "m.cogkr", **changes))


def test_a_failed_write_keeps_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="allow_pickle"):
        modelfile.write(path, {}, {}, {"objects": np.array([object()])})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_mapped_table_is_checked_and_then_outlives_its_file(planted, tmp_path, monkeypatch):
    path = tmp_path / "m.cogkr"
    trained = cogkr.train(planted, path, model="distmult", steps=2)
    table, content = trained.state.model.arrays()["entities"], path.read_bytes()
    monkeypatch.setattr(modelfile, "HUGE", table.nbytes)
    monkeypatch.setattr("cogkr.tasks.trained._MAPPED_SECONDS", 0)
    assert not modelfile.read(path, mapped=True)[2]["model/entities"].flags.owndata

    loaded = cogkr.load(path)
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    path.write_bytes(content.replace(table.tobytes(), (table + 1).tobytes()))  # in place, as `cp` does
    assert np.array_equal(loaded.state.model.arrays()["entities"], table)
    with pytest.raises(cogkr.CogKRError, match=r"damaged .*(checksum|CRC)"):
        cogkr.load(path)
