"""What the two processes of a job run."""

import math
import os
import pickle
import signal
import sys
from unittest.mock import patch

import torch

import cogkr
from cogkr.blocks.gradient import GradientStage
from cogkr.cli import main
from cogkr.core import ranking, trainer, world
from cogkr.models.cognitive.wide import Wide
from cogkr.tasks import audit, complete
from tests import toy

# An odd batch gives the processes unequal parts.
METHODS = {
    "auto": {"batch_size": 15, "prior_width": 32, "prior_batch_size": 255},
    "cogkr": {"batch_size": 15, "embedding": 16, "hidden": 16, "learning_rate": 0.05},
    "complex": {"batch_size": 255, "width": 32},
}
STEPS = 8


def start(rank, port, folder, function, arguments):
    """Takes the place that `torchrun` would give. Work comes in small pieces, so that a small graph has many."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", TORCHELASTIC_RUN_ID="test")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), TORCHELASTIC_USE_AGENT_STORE="True")
    os.environ.update(GLOO_SOCKET_IFNAME="lo")
    for name in ("stdout", "stderr"):
        setattr(sys, name, (folder / f"{rank}.{name}").open("w", buffering=1))
    torch.set_num_threads(1)
    torch.cpu._is_avx512_bf16_supported = lambda: False  # bfloat16 rounds too coarsely to compare weights
    ranking._MAX_BATCH, complete._CHUNK, audit._CHUNK, audit._SAMPLE = 8, 4, 32, 100
    toy.register()
    function(rank, *arguments)


def _counted(job):
    """The job's result, and how many queries this process put to the reasoner for it."""
    with patch.object(Wide, "search", autospec=True, side_effect=Wide.search) as run:
        return job(), sum(len(call.args[2]) for call in run.call_args_list)


def _jobs(data, model):
    def trained(name):
        state = cogkr.train(data, model=name, steps=STEPS, settings=METHODS[name]).state
        return state.model.arrays() | {"calibration": state.calibration.weights}

    def evaluated():
        return {**model.evaluate(data, by="relation"), "queries_per_second": None}

    jobs = {name: lambda name=name: trained(name) for name in METHODS}
    jobs |= {"evaluate": evaluated, "complete": lambda: model.complete(30), "audit": lambda: model.audit(5)}
    return {name: _counted(job) for name, job in jobs.items()}


def _refusal(job):
    try:
        job()
    except (cogkr.CogKRError, ZeroDivisionError) as error:
        return str(error)


def library(rank, data, folder):
    """Leaves in `folder` what each call gave this process. The first also makes the calls by itself."""
    found, file = {}, folder / "auto.cogkr"
    with cogkr.together() as first:
        with world.job(), world.alone():
            if first:
                cogkr.train(data, file, steps=STEPS, settings=METHODS["auto"])
                found["alone"] = _jobs(data, cogkr.load(file))
        model = cogkr.load(file)
        # These come first, to show that the processes are in step again after each.
        found["other options"] = _refusal(lambda: model.complete(5 + rank))
        found["other data"] = _refusal(lambda: cogkr.train(toy.planted_splits()["train"][rank:], model="toy"))
        found["other model"] = _refusal(
            model.update(remove=toy.planted_splits()["train"][:1]).audit if rank else model.audit
        )
        found["failure"] = _refusal(lambda: model.complete(5, on_progress=lambda *_: 1 / (1 - rank)))
        found["shared"] = _jobs(data, model)
        timed = cogkr.train(data, folder / f"timed{rank}.cogkr", time=0.1, settings={"prior_batch_size": 100})
        found["timed"] = timed.info.settings, [stage["steps"] for stage in timed.info.stages]
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(found | {"first": first}))


def command(rank, *arguments):
    main([str(word).format(rank=rank) for word in arguments])


def signalled(rank, victim, number, *arguments):
    """Runs the command. The victim gets a signal in its sixth piece of work."""
    if number == signal.SIGKILL:  # progress is saved at every turn
        trainer.CHECKPOINT_SECONDS, trainer._CHECKPOINT_SHARE, complete.JOURNAL_SECONDS = 0, math.inf, 0
    owner, name = (GradientStage, "step") if arguments[0] == "train" else (complete, "_answers")
    work = getattr(owner, name)

    def watched(*given):
        if rank == victim and calls.call_count == 6:
            os.kill(os.getpid(), number)
        return work(*given)

    with patch.object(owner, name, autospec=True, side_effect=watched) as calls:
        command(rank, *arguments)
