"""Names that try to be markup, and a server on a thread."""

import threading
from contextlib import contextmanager

import uvicorn

from cogkr.web import server

MARKUP = '<img src=x onerror="window.ran=1"></script><b>\'&amp;'
FORMULA = '=1+1,"x"; DROP TABLE decisions'
LONG = "the Royal and Ancient Free Isle of Larch, with its Outlying Skerries " + "Llanfairpwllgwyngyll" * 4
LIES_ON = 'lies <i>"on"</i>'
FACT = {"head": "Mosswick", "relation": LIES_ON, "tail": "Larch Isle"}
QUESTION = {"head": "Mosswick", "relation": LIES_ON}


@contextmanager
def serving(app):
    """The address of `app`, on a free port of loopback."""
    with server.listen("127.0.0.1", 0) as listener:
        running = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()
