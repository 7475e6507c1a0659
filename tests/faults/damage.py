"""Model files whose checksums are right and whose contents are wrong, and everything that a user might do with one."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

import cogkr
from cogkr.core import modelfile

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
GONE = ...
VALUES = [
    GONE,
    None,
    True,
    -1,
    0,
    1,
    2.5,
    1000,
    10**6,
    2**63,
    10**400,
    float("nan"),
    "",
    "x",
    [],
    [None],
    {},
    {"x": []},
]


def _set(value):
    def change(array):
        array = array.copy()
        with np.errstate(invalid="ignore", over="ignore"):
            array.flat[::2] = np.array(value).astype(array.dtype)
        return array

    return change


CHANGES = {
    "gone": lambda array: GONE,
    "empty": lambda array: array[:0],
    "shorter": lambda array: array[1:],
    "longer": lambda array: np.concatenate([array, array]),
    "narrower": lambda array: array[..., 1:],
    "deeper": lambda array: array[..., None],
    "scalar": lambda array: np.zeros((), array.dtype),
    "reversed": lambda array: array[::-1],
    "fortran": np.asfortranarray,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    **{kind: lambda array, kind=kind: array.astype(kind) for kind in ("f2", "f8", "i1", "u8", "U2")},
    **{f"set {value}": _set(value) for value in (-2, -1, 0, 6, 70, 2**31 - 1, -(2**31), 1e38, np.nan)},
}


def contents(name):
    """The manifest, the catalog and the arrays, as one tree."""
    with np.load(RELEASED / f"{name}.cogkr") as archive:
        manifest, catalog = (json.loads(archive[f"{part}.json"]) for part in ("manifest", "catalog"))
        return {
            "manifest": manifest,
            "catalog": catalog,
            "arrays": {key: archive[key] for key in manifest.pop("arrays")},
        }


def places(tree, path=()):
    """The path to each value of the tree. One item stands for a list or a table of names."""
    if isinstance(tree, dict | list):
        keys = list(tree) if isinstance(tree, dict) else range(len(tree))
        for key in keys[-1:] if isinstance(tree, list) or (path[:1] == ("catalog",) and path[1:]) else keys:
            yield from places(tree[key], (*path, key))
    if len(path) > 1:
        yield path


def changes(place):
    return list(CHANGES) if place[0] == "arrays" else VALUES


def write(name, place, change, path):
    parent = tree = contents(name)
    for key in place[:-1]:
        parent = parent[key]
    with np.errstate(all="ignore"):
        parent[place[-1]] = CHANGES[change](parent[place[-1]]) if place[0] == "arrays" else change
    if parent[place[-1]] is GONE:
        del parent[place[-1]]
    modelfile.write(path, *tree.values())
    return path


def with_member(name, member, change, path, compression=zipfile.ZIP_STORED):
    """A copy of a model file, with one member's bytes changed."""
    with zipfile.ZipFile(RELEASED / f"{name}.cogkr") as source, zipfile.ZipFile(path, "w") as target:
        for own in source.namelist():
            changed = (change(source.read(own)), compression) if own == member else (source.read(own),)
            target.writestr(own, *changed)
    return path


def use(path, data):
    """Whether the file was refused at some point. Any other error than a refusal is raised."""
    try:
        model = cogkr.load(path)
        results = [
            model.info,
            model.predict("h30", "located in", k=2, explain=True),
            model.predict(None, "stands in", "t16", k=2, types="House"),
            model.complete(2, questions=2),
        ]
        json.dumps(results, allow_nan=False)
        if "stages" not in model.info:
            cogkr.train(data, os.fspath(path), resume=True, steps=3)
    except cogkr.CogKRError:
        return True
    return False
