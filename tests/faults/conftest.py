import multiprocessing
import sys

import pytest

collect_ignore = ["test_cache.py", "test_disk.py", "test_kills.py"] if sys.platform == "win32" else []


@pytest.fixture(scope="session")
def in_child():
    """Runs a function of `children` in a process of its own, and gives its exit status. They share one import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "cogkr.api", "cogkr.cli.app", "scipy.optimize", "scipy.sparse"])

    def run(function, *arguments):
        child = context.Process(target=function, args=arguments)
        child.start()
        child.join()
        return child.exitcode

    return run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cogkr"
