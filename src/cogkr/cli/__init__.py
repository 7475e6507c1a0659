"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import ExitStack

from cogkr.errors import CogKRError


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from cogkr.cli.output import note

        note(record.getMessage())


def _one_value_each(arguments: list[str]) -> list[str]:
    """`--example A B` as `--example A --example B`: Typer cannot repeat an option that takes two values."""
    words = list(arguments)
    for place in reversed([place for place, word in enumerate(words) if word == "--example"]):
        pair = words[place + 1 : place + 3]
        if len(pair) < 2 or pair[1].startswith("--") or pair[1] in ("-k", "-o"):
            raise CogKRError("--example takes two names: a head and a tail")
        words.insert(place + 2, "--example")
    return words


def main(arguments: list[str] | None = None) -> None:
    """Run one command, then exit: 0 on success, 2 on a user's mistake, 130 on Ctrl-C."""
    # By default idle workers spin for milliseconds, which makes training several times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    if arguments is None:  # the process is ours. Full collections among torch's objects take a third of a short command
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    from cogkr.cli import processes
    from cogkr.cli.app import app
    from cogkr.cli.output import note

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot encode is no reason to fail
        # By lines, so that a full disk or a closed pipe shows within the command, and not as Python exits.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    logger = logging.getLogger("cogkr")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    words = sys.argv[1:] if arguments is None else arguments
    with ExitStack() as stack:
        try:
            with processes.joined(words, stack) as started:
                app(_one_value_each(words), prog_name="cogkr", obj=started)
        except (CogKRError, OSError) as error:
            note(f"error: {error}")
            raise SystemExit(2) from None
        except KeyboardInterrupt:  # another process was stopped
            raise SystemExit(130) from None
