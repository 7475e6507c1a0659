import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx
import pytest

import cogkr
from cogkr.tasks import audit, complete
from cogkr.web import jobs, server
from cogkr.web.review import QUEUE_LENGTH, Review
from cogkr.web.store import Store
from tests.web.support import FACT, FORMULA, LIES_ON, MARKUP


def connect(address):
    return httpx.Client(base_url=f"{address}/api", timeout=60, trust_env=False)


def finished(api, path, **query):
    status = api.post(path, params=query).json()
    while status["state"] == "running":
        time.sleep(0.05)
        status = api.get(path, params=query).json()
    return status


def decide(api, *decisions):
    return api.post("decisions", json={"decisions": [{"fact": fact, "verdict": v} for fact, v in decisions]})


def test_the_queues_are_those_of_complete_and_audit(api, islands):
    assert api.get("queues/missing").json() == {"state": "idle"}
    for kind, call in (("missing", islands.complete), ("suspect", islands.audit)):
        rows = finished(api, f"queues/{kind}", relation=LIES_ON)["result"]
        expected = {tuple(row.fact): row.probability for row in call(QUEUE_LENGTH, relations=LIES_ON)}
        assert {tuple(row["fact"]): row["probability"] for row in rows} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", ["missing", "suspect"])
def test_a_stopped_queue_goes_on_where_it_was(start, reasoner, tmp_path, monkeypatch, kind):
    for module, name, value in ((complete, "JOURNAL_SECONDS", -1), (complete, "_CHUNK", 8), (audit, "_CHUNK", 256)):
        monkeypatch.setattr(module, name, value)
    asked, count = [], jobs._Job.count

    def queue(store, stop=False):
        def counting(job, *progress):
            count(job, *progress)
            asked.append(job.asked)
            job.stopping = stop

        monkeypatch.setattr(jobs._Job, "count", counting)
        with start(reasoner.state, tmp_path / store) as address, connect(address) as api:
            status = finished(api, f"queues/{kind}")
            if stop and kind == "missing":  # a new queue would now be longer
                decide(api, (["t0", "part of", "l0"], "accepted"))
        return status, asked[-1]

    (whole, everything), (stopped, some), (resumed, rest) = queue("a"), queue("b", stop=True), queue("b")
    assert (stopped, resumed) == ({"state": "idle"}, whole)
    assert 0 < some == everything - rest
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@pytest.mark.parametrize("ending", ["tsv", "csv", "jsonl"])
def test_exports_are_what_update_and_train_take(start, islands, tmp_path, ending):
    new, stored = ["Mosswick", "exports", FORMULA], ["Mosswick", "pays with", FORMULA]
    kept, wrong, undone = [MARKUP, "passes", "Mosswick"], ["tea", LIES_ON, "wax"], list(FACT.values())
    with start() as address, connect(address) as api:
        assert api.get(f"export/add.{ending}").status_code == 400
        decide(api, (new, "rejected"), (stored, "rejected"), (kept, "accepted"), (undone, "accepted"))
        decide(api, (new, "accepted"), (wrong, "rejected"), (undone, None))
        assert decide(api, (stored, "accepted"), (["no one", "passes", "tea"], "accepted")).status_code == 400
        assert api.get("decisions").json()["exports"] == {"add": 1, "remove": 1, "false": 2, "decisions": 4}
        add, remove, false = files = [tmp_path / f"{name}.{ending}" for name in ("add", "remove", "false")]
        for file in files:
            file.write_bytes(api.get(f"export/{file.name}").content)
    assert ending == "jsonl" or not re.search(r'[\t,]"?=', add.read_text())
    updated = islands.update(add, remove)
    assert [row.stored for row in updated.score([new, stored, kept, wrong])] == [True, False, True, False]
    data = cogkr.read([new, stored, ["tea", LIES_ON, "tea"], ["wax", "pays with", "tea"]], false_facts=false)
    assert (len(data.train), len(data.false_facts["train"])) == (3, 2)


def test_a_decision_outlives_the_names_that_it_is_about(reasoner, tmp_path):
    store, stored = Store(tmp_path / "review.sqlite"), ("t0", "part of", "l0")
    store.decide([(("gone", "part of", "l0"), "rejected"), (stored, "rejected"), (("t0", "gone", "l0"), "accepted")])
    files = Review(reasoner.state, store).exports()
    assert (files["remove"], files["add"], len(files["false"])) == ([stored], [("t0", "gone", "l0")], 2)


def test_the_first_page_suggests_what_the_model_was_trained_for(start, reasoner):
    targeted = replace(reasoner.state, training={**reasoner.state.training, "targets": ["part of"]})
    with start(targeted) as address, connect(address) as api:
        assert [one["fact"][1] for one in api.get("overview").json()["samples"]] == ["part of"] * 6


def test_accuracy_is_that_of_evaluate_and_needs_unseen_facts(start, reasoner, planted, tmp_path):
    store = tmp_path / "review.sqlite"
    with start(reasoner.state, store, data=planted) as address, connect(address) as api:
        result = finished(api, "accuracy")["result"]
    assert result["by_relation"] == reasoner.evaluate(planted, by="relation").by_relation
    bins = result["calibration"]["bins"]
    assert result["split"] == "test" and bins[0]["true"] < 0.2 and bins[-1]["true"] > 0.8
    with start(reasoner.state, store) as address, connect(address) as api:
        assert "--data" in finished(api, "accuracy")["reason"]
    with start(reasoner.update(remove=[["t0", "part of", "l0"]]).state, store, data=planted) as address:
        assert httpx.get(f"{address}/api/accuracy", trust_env=False).json() == {"state": "idle"}


def test_calibration_uses_known_false_facts(start, reasoner, planted):
    false = planted.test.copy()
    false[:, 2] = planted.catalog.entity("t0")
    with start(reasoner.state, data=replace(planted, false_facts={"test": false})) as address, connect(address) as api:
        found = finished(api, "accuracy")["result"]["calibration"]
    assert found["against"] == "known-false facts"
    assert found["ece"] == pytest.approx(reasoner.evaluate(replace(planted, false_facts={"test": false})).ece)


@contextmanager
def command_serving(model):
    arguments = [sys.executable, "-m", "tests.toy", "serve", model, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("The explorer is at http://127.0.0.1:"), line
            with connect(line.split()[-1].rstrip("/")) as api:
                yield process, api
        finally:
            process.kill()


def test_decisions_and_queues_survive_a_kill(start, reasoner, tmp_path):
    reasoner.save(model := tmp_path / "toy.cogkr")
    with command_serving(model) as (process, api):
        queue = finished(api, "queues/missing")
        assert decide(api, (queue["result"][0]["fact"], "accepted")).status_code == 200
        process.send_signal(signal.SIGKILL)
    with start(cogkr.load(model).state, tmp_path / "toy.cogkr.review.sqlite") as address, connect(address) as api:
        assert api.get("queues/missing").json() == queue
        assert [one["fact"] for one in api.get("decisions").json()["decisions"]] == [queue["result"][0]["fact"]]


def test_a_mistake_in_the_command_changes_nothing(command, toy_file, tmp_path):
    with closing(sqlite3.connect(other := tmp_path / "other.sqlite")) as database:
        database.execute("CREATE TABLE notes (text)")
    before = other.read_bytes(), toy_file.read_bytes()
    with server.listen("127.0.0.1", 0) as taken:
        for flags, message in (
            (["--port", taken.getsockname()[1]], "another --port"),
            (["--port", 70000], "between 0 and 65535"),
            (["--token", "short"], "16 to 256"),
            (["--review", other], "another program's database"),
            (["--review", toy_file], "not a database"),
            (["--review", tmp_path / "absent" / "review.sqlite"], "cannot keep reviews"),
        ):
            status, _, err = command("serve", toy_file, "--port", 0, *flags)
            assert status == 2 and message in err
    assert (other.read_bytes(), toy_file.read_bytes()) == before
