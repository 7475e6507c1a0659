import sys

import pytest

collect_ignore = ["test_cache.py", "test_disk.py", "test_kills.py"] if sys.platform == "win32" else []


@pytest.fixture(scope="session")
def in_child(forking):
    """Runs a function of `children` in a process of its own, and gives its exit status."""

    def run(function, *arguments):
        child = forking.Process(target=function, args=arguments)
        child.start()
        child.join()
        return child.exitcode

    return run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cogkr"
