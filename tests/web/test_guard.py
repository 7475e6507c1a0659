import httpx
import pytest

from cogkr import CogKRError
from cogkr.web.guard import token_for
from tests.web.support import FACT

TOKEN = "a-token-for-tests"
DECISION = {"decisions": [{"fact": list(FACT.values()), "verdict": "accepted"}]}


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "127.0.0.1.other.example:80"},
        {"host": "other.example", "origin": "http://other.example"},
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_another_site_can_neither_read_nor_write(api, headers):
    assert api.get("health", headers=headers).status_code == 403
    assert api.post("decisions", json=DECISION, headers=headers).status_code == 403
    assert api.get("decisions").json()["decisions"] == []


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_its_own_pages_are_answered(api, host):
    response = api.get("health", headers={"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"})
    assert response.status_code == 200 and "script-src 'self';" in response.headers["content-security-policy"]


def test_only_loopback_goes_without_a_token():
    assert [token_for(host, None) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    made = [token_for(host, None) for host in ("0.0.0.0", "::", "", "lab.example")]
    assert len(set(made)) == 4 and all(token_for("::", token) == token for token in made)
    with pytest.raises(CogKRError, match="16 to 256"):
        token_for("0.0.0.0", "")


def test_a_token_guards_every_call(start):
    with start(token=TOKEN) as address, httpx.Client(base_url=address, trust_env=False) as client:
        paths = client.get("/openapi.json").json()["paths"]
        for wrong in ({}, {"authorization": f"Bearer {TOKEN}x"}):
            statuses = {client.request(how, path, headers=wrong).status_code for path in paths for how in paths[path]}
            assert statuses == {401}
        right = {"authorization": f"Bearer {TOKEN}", "host": "lab.example"}
        assert client.get("/api/health", headers=right).status_code == 200
        assert client.get("/api/health", headers={**right, "origin": "http://other.example"}).status_code == 403
