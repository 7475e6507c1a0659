"""How several processes talk, so that one that fails or is stopped never leaves the others waiting.

Every exchange starts with a `meet`, in which each process sends all others a slot of one fixed size. A process that
leaves a `scope` meets once more, and says why. That meeting pairs with whichever exchange the others come to next.
"""

from __future__ import annotations

import json
import os
import socket
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import torch
from torch import distributed

from cogkr.errors import CogKRError

_HEAD = struct.Struct("<qq")  # the depth of the scope that the sender leaves or 0, and the length of its message
_ROOM = 496  # a longer message follows the meeting
_LOST = "lost contact with another process; `train` and `complete` go on from their last record with --resume"


class Group:
    """All the processes of torch's default group, on connections of their own. Nothing received is unpickled."""

    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._depth = self._busy = self._broken_depth = 0
        self._broken: BaseException | None = None  # what ended the scopes from `_broken_depth` inwards
        self._interrupted = False
        with _deferring():
            self._gloo = distributed.new_group(backend="gloo")

    def close(self) -> None:
        distributed.destroy_process_group(self._gloo)

    def interrupt(self, *_: object) -> None:
        """A signal handler. Half an exchange would put the processes out of step, so it waits for the end of one."""
        if not self._busy:
            raise KeyboardInterrupt
        self._interrupted = True

    @contextmanager
    def scope(self) -> Iterator[None]:
        """If the block raises in any process, it raises in all."""
        self._depth += 1
        try:
            yield
        except BaseException as error:
            reason = _reason(error, self.rank)
            with suppress(*(CogKRError, KeyboardInterrupt) if reason else ()):  # its own error says more
                self.meet(reason, leaving=True)
            raise
        else:
            self.meet(b"", leaving=True)
        finally:
            if self._depth == self._broken_depth:
                self._broken = None
            self._depth -= 1

    def meet(self, message: bytes, leaving: bool = False) -> list[bytes]:
        """Each process's message, in order of rank."""
        with self._exchanging():
            slot = (_HEAD.pack(self._depth * leaving, len(message)) + message[:_ROOM]).ljust(_HEAD.size + _ROOM)
            slots, works = self._spread(_tensor(slot)[None], [1] * self.size)
            _wait(works)
            depths, lengths = zip(*map(_HEAD.unpack_from, slots.numpy()), strict=True)
            overflows = [max(length - _ROOM, 0) for length in lengths]
            rest, works = self._spread(_tensor(message[_ROOM:]), overflows)
            _wait(works)
            pieces = zip(slots.numpy()[:, _HEAD.size :], rest.split(overflows), lengths, strict=True)
            messages = [start[:length].tobytes() + end.numpy().tobytes() for start, end, length in pieces]
            reasons = [message for message, depth in zip(messages, depths, strict=True) if depth and message]
            if reasons or len(set(depths)) > 1:
                text = json.loads(reasons[0]) if reasons else "the processes did not all make the same calls"
                self._broken = CogKRError(text) if text else KeyboardInterrupt()
                self._broken_depth = min(filter(None, depths))
                raise self._broken
        return messages

    def pool(self, total: torch.Tensor, parts: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Sum `total` over the processes in place, and join each of `parts` with the others' along its first axis."""
        with self._exchanging():
            counts = np.array([json.loads(said) for said in self.meet(json.dumps([*map(len, parts)]).encode())])
            works = [distributed.all_reduce(total, group=self._gloo, async_op=True)] if len(total) else []
            joined = [self._spread(part, column.tolist()) for part, column in zip(parts, counts.T, strict=True)]
            _wait(works + [work for _, started in joined for work in started])
        return [whole for whole, _ in joined]

    def _spread(self, own: torch.Tensor, counts: list[int]) -> tuple[torch.Tensor, list[distributed.Work]]:
        """An all-gather of uneven parts with no padding: each process sends its stretch of the result to all others.

        Gloo's collectives pass through a worker thread, which on busy cores takes five times as long as a short send.
        """
        whole = own.new_empty(sum(counts), *own.shape[1:])
        stretches = whole.split(counts)
        stretches[self.rank].copy_(own)
        others = [rank for rank in range(self.size) if rank != self.rank]
        works = [self._gloo.recv([stretches[rank]], rank, 0) for rank in others if counts[rank]]
        return whole, works + [self._gloo.send([stretches[self.rank]], rank, 0) for rank in others if len(own)]

    @contextmanager
    def _exchanging(self) -> Iterator[None]:
        if self._broken:
            raise self._broken
        self._busy += 1
        try:
            yield
        except RuntimeError as error:
            self._broken, self._broken_depth = CogKRError(_LOST), 0
            raise self._broken from error
        finally:
            self._busy -= 1
            if interrupted := self._interrupted and not self._busy:
                self._interrupted = False
        if interrupted:
            raise KeyboardInterrupt


@contextmanager
def _deferring() -> Iterator[None]:
    """Threads that start within the block never take a core from a running one as they wake.

    Gloo's would interrupt a send, and then spin for a whole time slice on the lock that the sender holds.
    """
    with ExitStack() as stack:
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            with suppress(OSError):  # a sandbox may refuse it
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _tensor(data: bytes) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(bytearray(data), np.uint8))


def _wait(works: list[distributed.Work]) -> None:
    for work in works:
        work.wait()


def _reason(error: BaseException, rank: int) -> bytes:
    """What to tell the others, as JSON: the error, or null for an interruption. Nothing, for a clean exit."""
    status = error.code if isinstance(error, SystemExit) else 1
    if not status:
        return b""
    if isinstance(error, KeyboardInterrupt) or status == 130:
        return b"null"
    text = str(error) if isinstance(error, CogKRError | OSError) else repr(error)
    return json.dumps(f"process {rank} on {socket.gethostname()}: {text}").encode()
