"""Checks what a model file holds around the weights. A checksum shows only that the bytes are those written.

Each check raises ValueError, which `modelfile.blaming` reports as damage. A method's `restore` checks its own arrays.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, get_type_hints

import numpy as np

from cogkr.core.bounds import check_array
from cogkr.core.features import COUNT
from cogkr.core.logistic import STRAIGHT
from cogkr.core.trainer import StageRecord

_LARGEST = 2**63
_STAGE = {"name": str, "steps": int, "queries": int, "seconds": float, "progress": float, "curve": [[float]]}
_MANIFEST = {
    "trained_entities": int,
    "calibration": {"fitted_on": str, "base_rate": float, "facts": int},
    "training": {
        "seed": int,
        "targets": [str],
        "steps": (None, int),
        "seconds_left": (..., (None, float)),
        "fingerprint": (None, str),
        "stages": (..., [_STAGE]),
    },
    "resume": (None, {"records": [_STAGE], "stale": int}),
}


def _check_json(name: str, value: Any, form: Any) -> None:
    """A form is a type, a dict of forms, a list of one, (None, form) if it may be null, or (..., form) if absent."""
    if isinstance(form, tuple):
        if value is not form[0]:
            _check_json(name, value, form[1])
    elif isinstance(form, dict) and isinstance(value, dict):
        for key, own in form.items():
            _check_json(key, value.get(key, ...), own)
    elif isinstance(form, list) and isinstance(value, list):
        for item in value:
            _check_json(name, item, form[0])
    elif type(value) not in ((int, float) if form is float else (form,)):
        raise ValueError(f"its {name} is missing, or of the wrong type")
    elif form in (int, float) and not 0 <= value < _LARGEST:
        raise ValueError(f"its {name} is out of range")


def _check_all(name: str, values: Iterable[Any], kind: type) -> None:
    """For millions of values."""
    if not set(map(type, values)) <= {kind}:
        raise ValueError(f"its {name} are of the wrong type")


def check_documents(manifest: Mapping[str, Any], config: type, catalog: Mapping[str, Any]) -> None:
    hints, training = get_type_hints(config), manifest["training"]
    _check_json("manifest", manifest, {**_MANIFEST, "config": {key: hints[key] for key in manifest["config"]}})
    json.dumps(training, allow_nan=False)  # the rest of it is only shown
    if state := manifest["resume"]:
        np.random.default_rng(0).bit_generator.state = state["rng"]  # which checks it
        records = [StageRecord(**record) for record in state["records"]]
        if not records or 0 in (training["steps"], training["seconds_left"]):
            raise ValueError("its run is empty")
    _check_all("names", (catalog["entities"], catalog["relations"]), list)
    _check_all("names", chain(catalog["entities"], catalog["relations"]), str)
    if not 0 < manifest["trained_entities"] <= len(catalog["entities"]):
        raise ValueError("the model does not fit the graph")
    for name in ("labels", "descriptions", "relation_labels"):
        _check_all(name, catalog[name].values(), str)
    _check_all("types", catalog["types"].values(), list)
    _check_all("types", chain.from_iterable(catalog["types"].values()), str)


def check_arrays(arrays: Mapping[str, np.ndarray], num_entities: int, num_relations: int) -> None:
    """`num_entities` are those trained on. `Graph` checks the indices of the stored facts."""
    finite, pairs = (-_LARGEST, _LARGEST), arrays["habits/pairs"]
    forms: dict[str, tuple] = {
        "graph/facts": (np.int32, (max(len(arrays["graph/facts"]), 1), 3)),
        "graph/learned": (np.bool_, (len(arrays["graph/facts"]),)),
        "graph/removed": (np.int32, (None, 3)),
        "calibration/weights": (np.float64, (COUNT,), finite),
        "calibration/biases": (np.float64, (num_relations,), finite),
        "calibration/curve": (np.float64, STRAIGHT.shape, finite),
        "habits/pairs": (np.int64, (max(len(pairs), 1),), (0, (num_relations << 32) - 1)),
        "habits/shares": (np.float32, pairs.shape, (0, 1)),
        "habits/repeats": (np.float32, (num_relations,), (0, 1)),
    }
    for name, form in forms.items():
        check_array(name, arrays[name], *form)
    check_array("habits/pairs", pairs & 0xFFFFFFFF, np.int64, pairs.shape, (0, 2 * num_relations - 1))
    for column, limit in zip(arrays["graph/removed"].T, (num_entities, num_relations, num_entities), strict=True):
        check_array("graph/removed", column, np.int32, (None,), (0, limit - 1))
