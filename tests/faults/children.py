"""Real faults, and the programs that child processes run into them."""

import json
import os
import resource
import signal
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import cogkr
from cogkr.cli import main
from cogkr.core import modelfile, trainer
from tests import toy

RUN = {"model": "toy", "steps": 9, "seed": 3, "settings": {"batch": 2}}


@contextmanager
def room(size):
    """A full disk: no file of this process can grow past `size` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def slow_steps(patch=setattr, on_step=lambda count: None):
    """Makes each step of the toy seem so long that a checkpoint follows every third, and stops the clock otherwise."""
    step, taken = toy.Counting.step, []

    def stepping(self, rng, progress):
        taken.append(None)
        on_step(len(taken))
        return step(self, rng, progress)

    patch(toy.Counting, "step", stepping)
    patch(trainer, "time", SimpleNamespace(monotonic=lambda: len(taken) * trainer.CHECKPOINT_SECONDS / 2.5))


def train_until_killed(data, path, moment, log=None):
    """A moment counts calls and returns. `log` gets those before and after each save, and each rename."""
    toy.register()
    slow_steps()
    count, marks = 0, {"saves": [], "renames": []}

    def watch(frame, event, function):
        nonlocal count
        if "cogkr" not in frame.f_globals.get("__name__", "") and not len(marks["saves"]) % 2:
            return  # outside a save, only our own code counts: what a library does differs from run to run
        count += 1
        if count == moment:
            os.kill(os.getpid(), signal.SIGKILL)
        if frame.f_code is modelfile.write.__code__ and event in ("call", "return"):
            marks["saves"].append(count)
        elif event.startswith("c_") and function is os.replace:
            marks["renames"].append(count)

    sys.setprofile(watch)
    cogkr.train(data, path, **RUN)
    sys.setprofile(None)
    if log:
        log.write_text(json.dumps(marks))


def command(arguments, out, err, size=resource.RLIM_INFINITY, environment=None):
    """Runs the command with its streams sent to files, or for None to a pipe that has no reader."""
    toy.register()
    os.environ.update(environment or {})
    for name, number, target in (("stdout", 1, out), ("stderr", 2, err)):
        if target:
            os.dup2(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
        else:
            reader, writer = os.pipe()
            os.dup2(writer, number)
            os.close(reader)
        setattr(sys, name, open(number, "w", closefd=False))  # noqa: SIM115
    with room(size):
        try:
            main(list(map(str, arguments)))
        finally:  # as Python does on its way out
            sys.stdout.flush()
            sys.stderr.flush()
