"""Names to numbers, while the names are still arriving."""

from __future__ import annotations

import numpy as np
import polars as pl

from cogkr.errors import CogKRError

# Joins an id space to an id until all ids are known. It is a Unicode noncharacter, reserved for such internal use.
SPACE = "\ufdd0"
_CACHE_SLOTS = 1 << 22
_CACHE_FROM = 50_000


class Vocabulary:
    """Numbers names as they arrive, so that a batch's text can be dropped at once."""

    def __init__(self) -> None:
        self._type = pl.Categorical(pl.Categories.random())
        self._alive = pl.Series([], dtype=self._type)  # Polars empties categories that no series uses
        self._size = 0
        self._cache = np.zeros((_CACHE_SLOTS, 2), np.uint64)

    def codes(self, names: pl.Series) -> np.ndarray:
        """An exact lookup waits on memory several times for each name, so large batches try a cache first.

        One hash picks a name's slot, and another, of 64 bits, must match what the slot holds.
        """
        if len(names) < _CACHE_FROM:
            return self._look_up(names)
        slots = (names.hash(1).to_numpy() & (_CACHE_SLOTS - 1)).view(np.int64)
        checks = names.hash(2).to_numpy()
        held = self._cache.take(slots, axis=0)
        codes = held[:, 1].astype(np.int32)
        missed = np.flatnonzero(held[:, 0] != checks)
        codes[missed] = self._look_up(names.gather(missed))
        self._cache[slots[missed]] = np.stack([checks[missed], codes[missed].astype(np.uint64)], axis=1)
        return codes

    def _look_up(self, names: pl.Series) -> np.ndarray:
        codes = names.cast(self._type).to_physical().to_numpy().astype(np.int32)
        self._size = max(self._size, int(codes.max(initial=-1)) + 1)
        return codes

    def finish(self) -> tuple[pl.Series, pl.DataFrame]:
        """The sorted names, and for each code in turn its `key` as it arrived, its `name` and that name's `place`."""
        keys = pl.int_range(self._size, dtype=pl.UInt32, eager=True).cat.to(self._type, strict=False).cast(pl.String)
        table, name = pl.DataFrame({"key": keys, "name": keys}), pl.col("name")
        if table["key"].str.contains(SPACE, literal=True).any():
            # An id shows its space only where another space has the same id.
            bare = name.str.replace(f"(?s)^.*{SPACE}", "")
            table = table.with_columns(
                name=pl.when(bare.is_duplicated()).then(name.str.replace(SPACE, ":")).otherwise(bare)
            )
            if (clash := table.drop_nulls().filter(name.is_duplicated())).height:
                raise CogKRError(f"{clash['name'][0]!r} is both an id and an id space with an id; rename one of them")
        if (table["key"].str.len_bytes() != table["key"].str.len_chars()).any():
            # An accent may be part of its letter or follow it. No one can see which, so such spellings are one id.
            composed = name.str.normalize("NFC")
            table = table.with_columns(name=pl.when(composed.is_duplicated()).then(composed).otherwise(name))
        table = table.with_columns(place=(name.rank("dense").fill_null(1) - 1).cast(pl.Int32))
        named = table.drop_nulls("name")
        rows = np.empty(named["place"].to_numpy().max(initial=-1) + 1, np.int64)
        rows[named["place"].to_numpy()] = np.arange(named.height)
        return named["name"].gather(rows), table
