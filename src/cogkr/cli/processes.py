"""A command that `torchrun` started several times."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from cogkr.cli.output import note

SHARED = ("train", "evaluate", "complete", "audit")


@contextmanager
def joined(words: list[str], stack: ExitStack) -> Iterator[float]:
    """Share the block with the other processes, if there are any. It gives the time from which `--time` counts.

    Results come from the first process, and notes and errors from the first of each machine. The processes wait for
    each other as `stack` closes, which leaves time to print an error: `torchrun` kills them all once one has failed.
    """
    started = time.monotonic()
    # RANK and WORLD_SIZE alone say nothing: other programs set them too.
    launched = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    elsewhere = launched and os.environ["RANK"] != "0"
    if not launched or not words or words[0] not in SHARED:
        if elsewhere:
            note(f"Only the first process runs this command; those that several share are {', '.join(SHARED)}.")
            raise SystemExit(0)
        yield started
        return
    from cogkr.core import world

    started -= time.monotonic() - started  # `torchrun` took as long to import torch before it started this process
    stack.enter_context(world.together())
    nowhere = stack.enter_context(open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    if elsewhere:
        stack.enter_context(redirect_stdout(nowhere))
    if os.environ["LOCAL_RANK"] != "0":
        stack.enter_context(redirect_stderr(nowhere))
    with world.job():
        yield started
