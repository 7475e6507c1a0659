import httpx
import pytest

import cogkr
from cogkr.tasks.demo import archipelago
from cogkr.web.app import create_app
from cogkr.web.store import Store
from tests.web.support import FORMULA, LIES_ON, LONG, MARKUP, serving


@pytest.fixture(scope="session")
def islands_file(tmp_path_factory):
    """The demo's model, with awkward names along the path from Mosswick to Larch Isle."""
    renamed = {"lies on": LIES_ON, "the oar": FORMULA}
    facts = [[renamed.get(name, name) for name in fact] for fact in archipelago()[0]]
    path = tmp_path_factory.mktemp("islands") / "islands.cogkr"
    cogkr.train(cogkr.read(facts, labels={"Little Salmon River": MARKUP, "Larch Isle": LONG}), path, steps=50)
    return path


@pytest.fixture(scope="session")
def islands(islands_file):
    """A copy that no server uses, to compare with."""
    return cogkr.load(islands_file)


@pytest.fixture(scope="session")
def start(islands_file, tmp_path_factory):
    """Makes a server, as a context that gives its address."""
    trained = cogkr.load(islands_file).state

    def start(model=trained, store=None, **options):
        store = Store(store or tmp_path_factory.mktemp("review") / "review.sqlite")
        return serving(create_app(model, "islands.cogkr", store, **options))

    return start


@pytest.fixture(scope="module")
def address(start):
    with start() as address:
        yield address


@pytest.fixture(scope="module")
def api(address):
    with httpx.Client(base_url=f"{address}/api", timeout=60, trust_env=False) as client:
        yield client
