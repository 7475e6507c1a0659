"""Type-ahead over ids and labels. A search is a few binary searches in one sorted list of keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from cogkr.graph.graph import distinct

_WHOLE = "="  # starts the key of a whole name, as it starts no word
_LAST = "\U0010ffff"
_WORD, _MOST_WORDS = r"[\p{L}\p{M}\p{N}]+", 8
_SCANNED = 200_000  # names that are also searched in the middle of their words


def _folded(texts: pl.Series) -> pl.Series:
    if (texts.str.len_bytes() != texts.str.len_chars()).any():  # the slowest step, and ASCII has no accents
        texts = texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}", "")
    return texts.str.to_lowercase().str.strip_chars()


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(_WORD)


class Index:
    """Letter case and accents do not count. Among matches of one kind, the name with more `uses` comes first."""

    def __init__(self, ids: Sequence[str], labels: Mapping[str, str], uses: np.ndarray) -> None:
        self._order = np.argsort(-uses, kind="stable")
        keys = pl.Series(list(ids), dtype=pl.String)
        labelled = pl.Series(list(map(labels.get, ids)), dtype=pl.String).fill_null(keys) if labels else keys
        own, names = (_folded(texts.gather(self._order)) for texts in (keys, labelled))
        ranks = pl.int_range(len(names), dtype=pl.Int32, eager=True)
        table = pl.concat(
            [
                # A name's start needs no key as a word, since `_matches` tries every word as the start of a name too.
                pl.DataFrame({"key": _words(names.str.replace(f"^{_WORD}", "")), "rank": ranks})
                .explode("key")
                .drop_nulls(),
                pl.DataFrame({"key": _WHOLE + names, "rank": ranks}),
                pl.DataFrame({"key": _WHOLE + own, "rank": ranks}).filter(own != names),
            ]
        ).sort("key")
        self._keys, self._ranks, self._names = table["key"], table["rank"].to_numpy(), names.head(_SCANNED)

    def _between(self, first: str, last: str) -> np.ndarray:
        """The ranks of the names that have a key in this range, in no order."""
        return self._ranks[self._keys.search_sorted(first, "left") : self._keys.search_sorted(last, "right")]

    def _with_words(self, words: set[str]) -> np.ndarray:
        found = np.zeros(len(self._order), np.uint8)  # how many of the words each name has had in a row
        for count, word in enumerate(words):
            ranks = np.concatenate([self._between(start, start + _LAST) for start in (word, _WHOLE + word)])
            found[ranks := ranks[found[ranks] == count]] = count + 1
        return distinct(ranks)

    def _matches(self, text: pl.Series) -> Iterator[np.ndarray]:
        """The very name; names that start so; names with words that start with each word; names that contain it."""
        whole = _WHOLE + text[0]
        yield self._between(whole, whole)
        yield self._between(whole, whole + _LAST)
        if words := _words(text)[0].to_list()[:_MOST_WORDS]:
            yield self._with_words(set(words))
        yield self._names.str.contains(text[0], literal=True).arg_true().to_numpy()

    def find(self, text: str, k: int) -> list[int]:
        """The indices of the `k` best matches."""
        ranks: dict[int, None] = {}
        for matches in self._matches(_folded(pl.Series([text]))):
            first = np.partition(matches, 2 * k)[: 2 * k] if len(matches) > 2 * k else matches  # by id and by label
            ranks |= dict.fromkeys(distinct(first)[:k].tolist())
            if len(ranks) >= k:
                break
        return self._order[list(ranks)[:k]].tolist()
