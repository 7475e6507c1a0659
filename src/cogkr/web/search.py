"""Type-ahead over ids and labels. A search is a few binary searches in one sorted list of keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

_WHOLE = "="  # starts the key of a whole name, as it starts no word
_LAST = "\U0010ffff"
_MOST_WORDS = 8
_SCANNED = 200_000  # names that are also searched in the middle of their words


def _folded(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}", "").str.to_lowercase().str.strip_chars()


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(r"[\p{L}\p{M}\p{N}]+")


class Index:
    """Letter case and accents do not count. Among matches of one kind, the name with more `uses` comes first."""

    def __init__(self, ids: Sequence[str], labels: Mapping[str, str], uses: np.ndarray) -> None:
        self._order = np.argsort(-uses, kind="stable")
        own = _folded(pl.Series(list(ids), dtype=pl.String).gather(self._order))
        names = _folded(pl.Series([labels.get(key, key) for key in ids], dtype=pl.String).gather(self._order))
        ranks = pl.int_range(len(names), dtype=pl.Int32, eager=True)
        table = pl.concat(
            [
                pl.DataFrame({"key": _words(names), "rank": ranks}).explode("key").drop_nulls(),
                pl.DataFrame({"key": _WHOLE + names, "rank": ranks}),
                pl.DataFrame({"key": _WHOLE + own, "rank": ranks}).filter(own != names),
            ]
        ).sort("key")
        self._keys, self._ranks, self._names = table["key"], table["rank"].to_numpy(), names.head(_SCANNED)

    def _between(self, first: str, last: str) -> np.ndarray:
        """Which names have a key in this range, by rank."""
        found = np.zeros(len(self._order), bool)
        found[self._ranks[self._keys.search_sorted(first, "left") : self._keys.search_sorted(last, "right")]] = True
        return found

    def _matches(self, text: pl.Series) -> Iterator[np.ndarray]:
        """The very name; names that start so; names with words that start with each word; names that contain it."""
        whole = _WHOLE + text[0]
        yield self._between(whole, whole)
        yield self._between(whole, whole + _LAST)
        if words := _words(text)[0].to_list()[:_MOST_WORDS]:
            yield np.logical_and.reduce([self._between(word, word + _LAST) for word in set(words)])
        yield self._names.str.contains(text[0], literal=True).to_numpy()

    def find(self, text: str, k: int) -> list[int]:
        """The indices of the `k` best matches."""
        ranks: dict[int, None] = {}
        for matches in self._matches(_folded(pl.Series([text]))):
            ranks |= dict.fromkeys(np.flatnonzero(matches)[:k].tolist())
            if len(ranks) >= k:
                break
        return self._order[list(ranks)[:k]].tolist()
