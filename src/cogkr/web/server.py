"""The listening socket, and the server on it."""

from __future__ import annotations

import gc
import ipaddress
import logging
import socket

import uvicorn
from starlette.types import ASGIApp

from cogkr.errors import CogKRError

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CogKRError(f"--port must be between 0 and 65535, not {port}")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CogKRError(f"cannot listen on {host} port {port}: {error.strerror}; try another --port") from None
    # asyncio leaves this off for a socket that it did not make, which delays each reply by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    name = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    log.info(f"The explorer is at http://{name}:{port}/{f'#token={token}' if token else ''}")
    log.info(f"The API is described at http://{name}:{port}/docs. Ctrl-C stops.")
    config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=3)
    gc.freeze()  # a full collection over everything that torch imported would stall a request now and then
    uvicorn.Server(config).run([listener])
