import json
import logging
import multiprocessing
import os
from typing import NamedTuple

import pytest
from hypothesis import settings

import cogkr
from cogkr.cli import main

os.environ["COGKR_DEVICE"] = "cpu"  # also for the commands that tests start; tests/devices asks for the others
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("repeatable")


@pytest.fixture
def toy(monkeypatch):
    """The test-only method's module, with the method in the registry for one test."""
    from tests import toy

    toy.register(monkeypatch.setitem)
    return toy


@pytest.fixture(scope="session")
def planted_folder(tmp_path_factory):
    from tests import toy

    return toy.write_planted(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="session")
def planted(planted_folder):
    from tests import toy

    return toy.read_planted(planted_folder)


@pytest.fixture(scope="session")
def _toy_file(planted, tmp_path_factory):
    from tests import toy

    path = tmp_path_factory.mktemp("toy") / "toy.cogkr"
    with pytest.MonkeyPatch.context() as patch:
        toy.register(patch.setitem)
        cogkr.train(planted, path, model="toy", steps=30)
    return path


@pytest.fixture
def toy_file(toy, _toy_file):
    """A toy model of the planted graph. Tests share the file, and must leave it as it is."""
    return _toy_file


@pytest.fixture
def reasoner(toy_file):
    return cogkr.load(toy_file)


@pytest.fixture(scope="session")
def forking():
    """A `multiprocessing` context whose children share one import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "cogkr.api", "cogkr.cli.app", "scipy.optimize", "scipy.sparse"])
    return context


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command in this process."""
    for setting in ("handlers", "propagate", "level"):  # `main` takes the logger over
        logger = logging.getLogger("cogkr")
        monkeypatch.setattr(logger, setting, getattr(logger, setting))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
