"""Entities as the words of their names or descriptions."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from cogkr.blocks.gradient import Embedding
from cogkr.core.model import HostBuffers
from cogkr.graph.graph import ragged_range, row_offsets
from cogkr.kernels.bags import sum_bags

LONGEST = 32
"""Words that are read of one text."""
_UNUSED = np.iinfo(np.int64).max


class Texts(NamedTuple):
    """The words of each entity's text, as 63-bit hashes."""

    offsets: np.ndarray
    words: np.ndarray

    @staticmethod
    def of(texts: Sequence[str]) -> Texts:
        lists = pl.Series(texts, dtype=pl.String).str.to_lowercase().str.extract_all(r"[\w--_]+").list.head(LONGEST)
        words = lists.explode().drop_nulls()
        kinds = words.unique()
        hashes = [int.from_bytes(blake2b(word.encode(), digest_size=8).digest()) >> 1 for word in kinds]
        offsets = np.concatenate([[0], np.cumsum(lists.list.len().to_numpy(), dtype=np.int64)])
        return Texts(offsets, words.replace_strict(kinds, hashes, return_dtype=pl.Int64).to_numpy())

    def take(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, words), in reading order. An entity past the last has none."""
        rows, places = ragged_range(*(self.offsets.take(entities + end, mode="clip") for end in (0, 1)))
        return rows, self.words[places]


class Vocabulary(HostBuffers):
    """Vectors for the commonest words of the training entities. Other words are passed over."""

    hashes: torch.Tensor

    def __init__(self, size: int, width: int, scale: float) -> None:
        super().__init__()
        self.vectors = Embedding(size, width, scale)
        self.register_buffer("hashes", torch.full((size,), _UNUSED))

    def fill(self, words: np.ndarray) -> None:
        kinds, counts = np.unique(words, return_counts=True)
        kept = np.sort(kinds[np.argsort(-counts, kind="stable")[: len(self.hashes)]])
        self.hashes[: len(kept)] = torch.from_numpy(kept)

    def read(self, texts: Texts, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each entity's known words start, and their indices."""
        (rows, words), hashes = texts.take(entities), self.hashes.numpy()
        places = np.searchsorted(hashes, words).clip(max=len(hashes) - 1)
        known = hashes[places] == words
        return row_offsets(rows[known], len(entities)), places[known]

    def mean(self, offsets: np.ndarray, words: np.ndarray) -> torch.Tensor:
        """The mean vector of each run of `words`, and zeros for an empty one."""
        kinds, items = np.unique(words, return_inverse=True)
        counts = np.diff(offsets)
        return sum_bags((offsets, items, 1 / np.repeat(counts, counts).astype(np.float32)), self.vectors(kinds))
