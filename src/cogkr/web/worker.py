"""The one thread that uses the model. Requests that arrive while it is busy are answered as a batch."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from cogkr.core.devices import within_memory

T = TypeVar("T")
Handler = Callable[[list[Any]], Iterable[Any]]
"""Gives one result for each item, in order. A result that is an exception fails its own item alone."""

MAX_WAITING = 1024


class Busy(Exception):
    """Too many items wait already."""


def attempt(call: Callable[..., T], *arguments: Any) -> T | Exception:
    try:
        with within_memory():
            return call(*arguments)
    except Exception as error:
        return error


def _one_by_one(calls: list[Callable[[], Any]]) -> Iterable[Any]:
    return map(attempt, calls)


class Worker:
    """Models fill their caches unguarded, and each call uses every core, so one thread is both safe and enough."""

    def __init__(self, batch: int) -> None:
        self._batch = batch
        self._waiting: SimpleQueue[tuple[Handler, Any, Future] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="model", daemon=True)
        self._thread.start()

    def submit(self, handler: Handler, item: Any) -> Future:
        if self._waiting.qsize() >= MAX_WAITING:
            raise Busy(f"{MAX_WAITING:,} questions are waiting already; try again shortly")
        self._waiting.put((handler, item, future := Future[Any]()))
        return future

    def call(self, call: Callable[[], T]) -> T:
        """Take a turn, and wait for the result. Each calling thread has one such item at most, so none is refused."""
        self._waiting.put((_one_by_one, call, future := Future[T]()))
        return future.result()

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        taken: list[tuple[Handler, Any, Future] | None] = []
        while None not in taken:
            taken = [self._waiting.get()]
            taken += [self._waiting.get() for _ in range(min(self._waiting.qsize(), self._batch - 1))]
            groups = defaultdict(list)
            for handler, item, future in filter(None, taken):
                if future.set_running_or_notify_cancel():
                    groups[handler].append((item, future))
            for handler, group in groups.items():
                _answer(handler, group)


def _answer(handler: Handler, group: list[tuple[Any, Future]]) -> None:
    try:
        with within_memory():
            for (_, future), result in zip(group, handler([item for item, _ in group]), strict=True):
                (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
    except Exception as error:
        for _, future in group:
            if not future.done():
                future.set_exception(error)
