"""The cache of compiled kernels only saves time. Whatever state it is in, the right code runs."""

import importlib.util
import os
import sys

import numba
import pytest

from cogkr.kernels import jit
from tests.faults.children import room


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a kernel that adds a number, as a new process would: its answer for 0, and whether it was cached."""
    source = tmp_path / "adding.py"
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(number):
        source.write_text(f"from cogkr.kernels.jit import kernel\n@kernel\ndef add(x):\n    return x + {number}\n")
        os.utime(source, (number, number))
        spec = importlib.util.spec_from_file_location("adding", source)
        monkeypatch.setitem(sys.modules, "adding", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.add(0), bool(module.add.stats.cache_hits)

    return run


def test_a_full_disk_neither_stops_a_kernel_nor_brings_back_its_old_code(start, tmp_path):
    assert [start(1), start(1)] == [(1, False), (1, True)]
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    with room(index.stat().st_size + 100):  # the new index fits, and the new code does not
        assert start(2) == (2, False)
    assert [start(2), start(2)] == [(2, False), (2, True)]


def test_a_kernel_is_compiled_again_when_one_that_it_imports_has_changed(start, tmp_path, monkeypatch):
    (imported := tmp_path / "jit.py").touch()
    monkeypatch.setattr(jit, "__file__", str(imported))  # the kernel imports its decorator from there
    assert [start(1), start(1)] == [(1, False), (1, True)]
    os.utime(imported, (0, 0))
    assert [start(1), start(1)] == [(1, False), (1, True)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_cache_is_made_again(start, tmp_path, ending):
    start(1)
    (file,) = tmp_path.glob(f"__pycache__/*.{ending}")
    os.truncate(file, file.stat().st_size // 2)
    assert [start(1), start(1)] == [(1, False), (1, True)]


def test_a_kernel_runs_with_nowhere_to_cache_it(start, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file, since permissions do not bind root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [start(1), start(1)] == [(1, False), (1, False)]
