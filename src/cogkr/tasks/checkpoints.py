"""Where a run writes, so that stopping it never costs a model that was there before."""

from __future__ import annotations

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cogkr.core import modelfile, world
from cogkr.core.trainer import Checkpoint
from cogkr.data import files
from cogkr.errors import CogKRError
from cogkr.tasks.trained import Trained, load, save

log = logging.getLogger(__name__)


def check_model_path(path: Path) -> None:
    """A model may replace another model, but no other file."""
    files.check_writable(path)
    if path.exists() and path.stat().st_size and not modelfile.is_model(path):
        raise CogKRError(f"{path} exists and is not a cogkr model; choose another name, or delete it first")


def handed_run(destination: Destination | None) -> tuple[Trained | None, Checkpoint | None]:
    """The run to resume, which the first process found. The others get a copy, as they may not see its file."""
    if destination:
        if world.size() > 1:
            world.handed_out({"file": np.fromfile(destination.latest, np.uint8)})
        return destination.earlier, destination.checkpoint
    with TemporaryDirectory() as folder:
        (copy := Path(folder, "checkpoint.cogkr")).write_bytes(world.handed_out({})["file"].data)
        return load(copy)


class Destination:
    """Checkpoints go to the output itself while it is free, and beside it when it holds an earlier model."""

    def __init__(self, output: Path, resume: bool) -> None:
        check_model_path(output)
        self.output = output
        self.beside = output.with_name(f"{output.name}.checkpoint")
        check_model_path(self.beside)
        self.latest = latest = self.beside if self.beside.exists() else output
        if resume and not latest.exists():
            raise CogKRError(f"there is nothing to resume at {output}; leave out --resume to start")
        self.earlier: Trained | None = None
        self.checkpoint: Checkpoint | None = None
        if resume:
            self.earlier, self.checkpoint = load(latest)
        self.path = latest if self.checkpoint or not latest.exists() else self.beside
        self.written = False
        if not resume and self.beside.exists():
            log.warning(f"Starting afresh: this run will replace {self.beside}. Use --resume to go on from it.")

    def keep(self, trained: Trained, checkpoint: Checkpoint | None = None) -> None:
        with files.dispensable():
            save(trained, self.path, checkpoint)
            self.written = True

    def finish(self, trained: Trained) -> None:
        try:
            save(trained, self.output)
        except CogKRError as error:
            if self.written or self.checkpoint:
                raise CogKRError(f"{error}. The last checkpoint is in {self.path}; add --resume to go on") from None
            raise
        self.beside.unlink(missing_ok=True)
