import socket
import sys

import pytest
from torch import distributed

from tests.conftest import Outcome
from tests.processes import children

collect_ignore_glob = ["test_*.py"] if sys.platform != "linux" else []  # they name Linux's loopback interface
_HUNG = 300  # seconds


@pytest.fixture(scope="session")
def launch(forking, tmp_path_factory):
    """Runs a function in two processes as `torchrun` would, but stops neither when the other fails: their outcomes."""

    def run(function, *arguments):
        folder, listener = tmp_path_factory.mktemp("streams"), socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        store = distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
        processes = [
            forking.Process(target=children.start, args=(rank, store.port, folder, function, arguments))
            for rank in range(2)
        ]
        for process in processes:
            process.start()
        try:
            for process in processes:
                process.join(_HUNG)
                assert not process.is_alive()
        finally:
            for process in processes:
                process.kill()
        return [
            Outcome(process.exitcode, *((folder / f"{rank}.{name}").read_text() for name in ("stdout", "stderr")))
            for rank, process in enumerate(processes)
        ]

    return run
