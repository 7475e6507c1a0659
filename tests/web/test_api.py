import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.tasks.bars import Bars
from cogkr.tasks.predict import Question, score_together
from cogkr.web import schemas
from tests.web.support import FACT, FORMULA, LIES_ON, LONG, MARKUP, QUESTION

PATH = ["Little Salmon River", "passes", "Mosswick"]
PATTERN = "?river passes Mosswick . ?river 'flows across' ?isle"


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def test_each_call_answers_as_python_does(api, islands):
    assert ok(api.post("predict", json={**QUESTION, "k": 3, "explain": True})) == {
        "answers": islands.predict(**QUESTION, k=3, explain=True)
    }
    assert ok(api.post("explain", json={**FACT, "hide": [PATH]})) == islands.explain(**FACT, hide=[PATH])
    assert [ok(api.post("score", json=FACT))] == islands.score([list(FACT.values())])
    assert ok(api.post("query", json={"pattern": PATTERN})) == {"answers": islands.query(PATTERN)}
    taught = {"head": "Mosswick", "examples": [["Elmford", "Western League"]]}
    assert ok(api.post("predict", json=taught)) == {"answers": islands.predict(**taught)}
    assert ok(api.get("health"))["facts"] == islands.info.facts


@pytest.mark.parametrize("missing", ["head", "relation", "tail"])
def test_stored_answers_are_marked_and_judged_with_themselves_hidden(api, islands, missing):
    fact = dict(zip(FACT, PATH, strict=True))
    question = {part: name for part, name in fact.items() if part != missing}
    answers = ok(api.post("predict", json={**question, "k": 4, "stored": True, "explain": 1}))["answers"]
    scored = islands.score([list({**fact, missing: answer["id"]}.values()) for answer in answers])
    assert [answer["stored"] for answer in answers] == [row.stored for row in scored]
    assert [answer["probability"] for answer in answers] == pytest.approx([row.probability for row in scored], abs=1e-4)
    assert fact[missing] in [answer["id"] for answer in answers if answer["stored"]]
    assert [a["id"] for a in answers if not a["stored"]] == [a.id for a in islands.predict(**question, k=4)]
    assert [bool(answer["explanation"]) for answer in answers] == [True] + [False] * (len(answers) - 1)


@pytest.mark.parametrize(
    ("call", "good", "unknown"),
    [
        ("predict", QUESTION, {**QUESTION, "head": "Moswick"}),
        ("explain", FACT, {**FACT, "head": "Moswick"}),
        ("score", FACT, {**FACT, "head": "Moswick"}),
        ("query", {"pattern": PATTERN}, {"pattern": "Moswick passes ?x"}),
    ],
)
def test_a_bad_item_fails_alone(api, call, good, unknown):
    results = ok(api.post(f"{call}/batch", json={"items": [unknown, good, {**good, "colour": 1}, 7]}))["results"]
    assert "close matches: Mosswick" in results[0]["error"]
    assert results[1] == ok(api.post(call, json=good))
    assert results[2]["error"].startswith("colour: ") and set(results[3]) == {"error"}


def test_many_clients_get_what_one_gets(api, islands):
    towns = islands.catalog.entities[40:88]
    questions = [{end: town, "relation": "passes", "k": 3} for town in towns for end in ("head", "tail")]
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(lambda question: ok(api.post("predict", json=question)), questions))
    batched = ok(api.post("predict/batch", json={"items": questions}))["results"]
    for question, *replies in zip(questions, together, batched, strict=True):
        alone = [pytest.approx(answer, abs=1e-4) for answer in islands.predict(**question)]
        assert [reply["answers"] for reply in replies] == [alone, alone]


def test_only_a_clear_order_is_taken_from_a_batch(islands):
    first, second = (Question(islands.state, (town, LIES_ON, None), 1, (), None, Bars()) for town in ("Mosswick",) * 2)
    scores = score_together([first, second])[first]
    assert first.answers(False, scores)[0].id == "Larch Isle"
    leaders = scores.places(scores.best(2, first.barred))
    scores.values[leaders[1]] = scores.values[leaders[0]] - 1e-5
    assert not first.settled_by(scores)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("predict", {**QUESTION, "k": schemas.MAX_K + 1}, 422, "k: Input should be less than or equal to 100"),
        ("predict", {"head": "Mosswick"}, 422, "exactly two"),
        ("predict", {**QUESTION, "head": "x" * (schemas.MAX_NAME + 1)}, 422, "at most 2000"),
        ("predict", {**QUESTION, "head": "\ud800"}, 422, "head: "),
        ("predict", {**QUESTION, "head": MARKUP + "?"}, 400, "unknown entity"),
        ("predict", {**QUESTION, "head": 0}, 422, "head: Input should be a valid string"),
        ("predict", {**QUESTION, "head": "0"}, 400, "unknown entity"),
        ("predict", {**QUESTION, "examples": [["a", "b"]]}, 422, "not both"),
        ("predict/batch", {"items": [QUESTION] * (schemas.MAX_BATCH + 1)}, 422, "at most 256 items"),
        ("predict/batch", {"items": [{**QUESTION, "explain": True}] * 52}, 422, "explains at most 512"),
        ("explain", {**FACT, "hide": [list(FACT.values())]}, 400, "does not store"),
        ("query", {"pattern": "x" * schemas.MAX_BODY}, 413, "Too Large"),
        ("nothing", {}, 404, "Not Found"),
    ],
)
def test_a_mistake_gets_a_reason(api, path, body, status, message):
    response = api.post(path, content=json.dumps(body), headers={"content-type": "application/json"})
    assert response.status_code == status and message in response.text


def test_a_body_of_unstated_length_is_limited_too(api):
    chunks = (b" " * 65536 for _ in range(17))
    assert api.post("predict", content=chunks, headers={"content-type": "application/json"}).status_code == 413


ENTITIES = st.sampled_from(["Mosswick", "Elmford", "tea", LONG, MARKUP, FORMULA, ""])
RELATIONS = st.sampled_from(["passes", LIES_ON])


@given(
    st.sampled_from(["predict", "explain", "why.svg"]),
    st.fixed_dictionaries(
        {"head": ENTITIES},
        optional={
            "tail": ENTITIES,
            "hide": st.lists(st.just(PATH), max_size=2),
            "bar_entities": st.lists(ENTITIES, max_size=2),
            "bar_relations": st.lists(RELATIONS, max_size=2),
        },
    ),
    st.fixed_dictionaries({"relation": RELATIONS})
    | st.fixed_dictionaries({"examples": st.lists(st.tuples(ENTITIES, ENTITIES), max_size=2)}),
)
def test_no_mix_of_real_names_breaks_the_server(api, path, body, relation):
    assert api.post(path, json=body | relation).status_code in (200, 400, 422)


def test_schemathesis_finds_no_server_error(address, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    flags = f"--checks {checks} --max-examples 10 --seed 0 --generation-database none"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{address}/openapi.json", *flags.split()]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
