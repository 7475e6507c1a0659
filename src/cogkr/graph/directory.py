"""Looks up what a user typed among ids and labels. After its first use, a lookup does not read every name."""

from __future__ import annotations

import difflib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from cogkr.errors import CogKRError
from cogkr.graph.graph import sort_with_places

_SUGGESTIONS, _LISTED = 5, 20
_FUZZY_POOL = 2_000  # difflib is slow, so it sees about this many names
_BLOCK = 1 << 16
_HASH = (1 << 32) - 1


class Directory:
    """Of one `kind` of name: "entity" or "relation". `labels` is keyed by id."""

    def __init__(self, kind: str, ids: Sequence[str], labels: Mapping[str, str]) -> None:
        self._kind, self._ids, self._labels = kind, ids, labels

    def with_id(self, name: str) -> int | None:
        """Ids are sorted unless the model was updated, so most are found without an index of millions."""
        place = bisect_left(self._ids, name)
        if place < len(self._ids) and self._ids[place] == name:
            return place
        return next((at for at in self._alike(name) if at < len(self._ids) and self._names[at] == name), None)

    def exact(self, name: str) -> int | None:
        """The index of this id, or of the only one with this label."""
        if (found := self.with_id(name)) is not None:
            return found
        owners = self._owners(name, exactly=True)
        return owners[0] if len(owners) == 1 else None

    def find(self, name: str) -> int:
        """Look a name up as an id, then as a label, then as either in another letter case."""
        if (found := self.with_id(name)) is not None:
            return found
        owners = self._owners(name, exactly=True) or self._owners(name, exactly=False)
        if len(owners) == 1:
            return owners[0]
        if owners:
            more = f" and {len(owners) - _LISTED:,} more" if len(owners) > _LISTED else ""
            ids = ", ".join(self._ids[owner] for owner in owners[:_LISTED])
            raise CogKRError(f"{name!r} names more than one {self._kind}; give one of these ids: {ids}{more}")
        close = self._close_matches(name.casefold())
        raise CogKRError(f"unknown {self._kind} {name!r}" + (f"; close matches: {', '.join(close)}" if close else ""))

    @cached_property
    def _names(self) -> list[str]:
        return [*self._ids, *self._labels.values()]

    @cached_property
    def _labelled(self) -> list[str]:
        return list(self._labels)

    @cached_property
    def _hashes(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted, with the place of each one's name. A dictionary of millions is several times as slow to build."""
        hashes = np.fromiter(map(hash, map(str.casefold, self._names)), np.int64, len(self._names)) & _HASH
        return hashes, sort_with_places(hashes)

    def _alike(self, name: str) -> list[int]:
        """The places in `_names` of this name, in any letter case."""
        folded, (hashes, places) = name.casefold(), self._hashes
        start, stop = hashes.searchsorted([(key := hash(folded) & _HASH), key + 1])
        return [at for at in places[start:stop].tolist() if self._names[at].casefold() == folded]

    def _owner(self, at: int) -> int | None:
        """A label may be of an id that is not listed."""
        return at if at < len(self._ids) else self.with_id(self._labelled[at - len(self._ids)])

    def _owners(self, name: str, exactly: bool) -> list[int]:
        owners = {self._owner(at) for at in self._alike(name) if not exactly or self._names[at] == name}
        return sorted(owner for owner in owners if owner is not None)

    @cached_property
    def _texts(self) -> list[str]:
        """The names in lower case, joined so that a search runs in C. In blocks, as one emoji widens a whole text."""
        blocks = (self._names[start : start + _BLOCK] for start in range(0, len(self._names), _BLOCK))
        return ["\0".join([*block, ""]).casefold() for block in blocks]

    def _containing(self, piece: str) -> Iterator[str]:
        for text in self._texts:
            end = 0
            while 0 <= (at := text.find(piece, end)) < len(text):
                end = text.index("\0", at) + 1
                yield text[text.rfind("\0", 0, at) + 1 : end - 1]

    def _close_matches(self, folded: str) -> list[str]:
        """Names that contain the text, then names spelled like it."""
        containing = sorted(islice(self._containing(folded), _FUZZY_POOL), key=len)[:_SUGGESTIONS]
        pieces = [""] if len(self._names) <= _FUZZY_POOL else _pieces(folded)
        pool = {name for piece in pieces for name in islice(self._containing(piece), _FUZZY_POOL // len(pieces))}
        close = dict.fromkeys(containing + difflib.get_close_matches(folded, pool, _SUGGESTIONS))
        spelled = (next((at for at in self._alike(name) if self._owner(at) is not None), None) for name in close)
        return [self._names[at] for at in spelled if at is not None][:_SUGGESTIONS]


def _pieces(text: str) -> list[str]:
    """Long and short parts of a text. A slip or two leave some of them whole."""
    pieces: dict[str, None] = {}
    for size in (len(text) - 1, 3 * len(text) // 4, len(text) // 2, len(text) // 4):
        size = max(size, 2)
        starts = [*range(0, len(text) - size, max(size // 2, 1)), max(len(text) - size, 0)]
        pieces |= {text[start : start + size]: None for start in starts}
    return list(pieces)
