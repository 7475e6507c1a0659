"""Kernels check no bounds, so an index from outside is refused on its way in. For files, see test_damage.py."""

from dataclasses import replace

import numpy as np
import pytest

from cogkr import CogKRError, Dataset
from cogkr.graph import Catalog

CATALOG = Catalog(["a", "b"], ["r", "s", "t"])
BAD = [[[2, 0, 0]], [[0, 3, 0]], [[0, 0, 2]], [[0, 0, -1]], [[0, -1, 0]], [[2**32, 0, 0]], [[0.5, 0, 0]], [0, 0, 1]]


@pytest.mark.parametrize("facts", BAD)
def test_a_dataset_refuses_facts_outside_its_catalog(facts):
    data, facts = Dataset(CATALOG, np.array([[0, 2, 1]])), np.array(facts)
    changes = dict.fromkeys(["train", "valid", "test"], facts) | {
        "false_facts": {"test": facts},
        "tasks": {"test": facts},
    }
    for name, value in changes.items():
        with pytest.raises(CogKRError, match=f"{name} must be rows"):
            replace(data, **{name: value})


@pytest.mark.parametrize(("relation", "entity"), [(3, 0), (-1, 0), (0, 2), (0, -1)])
def test_a_dataset_refuses_candidates_outside_its_catalog(relation, entity):
    with pytest.raises(CogKRError, match="candidates"):
        Dataset(CATALOG, np.array([[0, 2, 1]]), candidates={relation: np.array([entity])})


def test_a_dataset_holds_its_facts_in_the_type_that_kernels_take():
    data = Dataset(CATALOG, np.array([[0, 2, 1]], np.uint8), np.array([]))
    assert (data.train.dtype, data.valid.dtype, data.valid.shape) == (np.int32, np.int32, (0, 3))
