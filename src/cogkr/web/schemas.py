"""What requests may hold, with every limit, and what replies hold. The OpenAPI page is made from these."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from cogkr.blocks.examples import MAX_EXAMPLES
from cogkr.errors import CogKRError

MAX_BODY = 1 << 20
MAX_K = 100
MAX_BATCH = 256
MAX_EXPLAINED = 512  # answers in one batch
MAX_NAME = 2000
MAX_NAMES = 1000

Name = Annotated[str, Field(max_length=MAX_NAME, description="An id or a label.")]
Names = Annotated[list[Name], Field(max_length=MAX_NAMES)]
Fact = Annotated[list[Name], Field(min_length=3, max_length=3, description="Head, relation and tail.")]
Count = Annotated[int, Field(ge=1, le=MAX_K, description="How many answers.")]
Pair = Annotated[list[Name], Field(min_length=2, max_length=2)]
Item = TypeVar("Item")


def complaint(errors: Iterable[Mapping[str, Any]]) -> str:
    """The first validation error, without the input that caused it."""
    error = next(iter(errors))
    place = ".".join(str(part) for part in error["loc"] if part != "body")
    return f"{place[:200]}{': ' * bool(place)}{error['msg'].removeprefix('Value error, ')}"


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Searching(Request):
    examples: list[Pair] = Field(
        default=[], max_length=MAX_EXAMPLES, description="Pairs of a new relation, in place of one."
    )
    hide: list[Fact] = Field(default=[], max_length=MAX_NAMES, description="Reason as if these facts were not stored.")
    bar_entities: Names = []
    bar_types: Names = []
    bar_relations: Names = []
    relation: Name | None = None

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if self.examples and self.relation is not None:
            raise ValueError("give a relation or examples, not both")
        return self


class Predict(Searching):
    """Give two of head, relation and tail; get the third."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"head": "Mosswick", "relation": "lies on", "k": 5}]})
    head: Name | None = None
    tail: Name | None = None
    k: Count = 10
    types: Names = []
    candidates: Names | None = None
    explain: bool | Annotated[int, Field(ge=0, le=MAX_K)] = Field(default=False, description="Or how many of the best.")
    stored: bool = Field(default=False, description="Also list up to k stored answers, each judged with itself hidden.")

    @model_validator(mode="after")
    def _one_missing(self) -> Self:
        if (self.head, self.examples or self.relation, self.tail).count(None) != 1:
            raise ValueError("give exactly two of head, relation (or examples) and tail")
        if self.stored and self.examples:
            raise ValueError("a relation that is shown by examples has no stored answers")
        return self

    def explained(self) -> int:
        return self.k * (1 + self.stored) if self.explain is True else self.explain


class Explain(Searching):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"head": "Mosswick", "relation": "lies on", "tail": "Larch Isle"}]}
    )
    head: Name
    tail: Name

    @model_validator(mode="after")
    def _some_relation(self) -> Self:
        if not self.examples and self.relation is None:
            raise ValueError("give a relation or examples")
        return self


class Score(Request):
    head: Name
    relation: Name
    tail: Name


class Pattern(Request):
    pattern: str = Field(max_length=8192, examples=['Mosswick "lies on" ?isle . ?town "lies on" ?isle'])
    k: Count = 10


class Batch(Request, Generic[Item]):
    """An item that is not valid becomes an error in its place, and fails alone."""

    items: list[Item] = Field(max_length=MAX_BATCH)

    @field_validator("items", mode="wrap")
    @classmethod
    def _each_alone(cls, items: Any, validate: Any) -> Any:
        def alone(item: Any) -> Any:
            try:
                return validate([item])[0]
            except ValidationError as error:
                return CogKRError(complaint({**one, "loc": one["loc"][1:]} for one in error.errors()))

        if isinstance(items, list) and len(items) > MAX_BATCH:
            raise ValueError(f"a batch has at most {MAX_BATCH} items")
        valid = list(map(alone, items)) if isinstance(items, list) else validate(items)
        if sum(item.explained() for item in valid if isinstance(item, Predict)) > MAX_EXPLAINED:
            raise ValueError(f"a batch explains at most {MAX_EXPLAINED} answers")
        return valid


class Decision(Request):
    fact: Fact
    verdict: Literal["accepted", "rejected"] | None = Field(description="True, false, or null to take it back.")


class Decisions(Request):
    """All are stored, or none is."""

    decisions: list[Decision] = Field(max_length=MAX_BATCH)


class Failure(BaseModel):
    error: str


class Results(BaseModel, Generic[Item]):
    results: list[Item | Failure]


class Rule(BaseModel):
    confidence: float
    support: int
    groundings: int
    rule: str
    text: str
    atoms: list[list[str]]


class Evidence(BaseModel):
    weight: float
    facts: list[list[str]]
    labels: list[list[str]]
    rule: Rule | None


class Named(BaseModel):
    fact: list[str]
    labels: list[str]


class Edge(Named):
    weight: float


class Scored(Named):
    probability: float
    stored: bool


class Reasons(Scored):
    basis: Literal["reasoning", "prior", "post-hoc"]
    summary: str
    shares: dict[str, float]
    evidence: list[Evidence]
    subgraph: list[Edge]


class Labelled(BaseModel):
    id: str
    label: str


class Answer(Labelled):
    probability: float
    stored: bool = False
    explanation: Reasons | None = None


class Answers(BaseModel):
    answers: list[Answer]


class Match(Labelled):
    probability: float
    proven: bool
    inferred: list[list[str]]
    stored_facts: list[list[str]]


class Matches(BaseModel):
    answers: list[Match]


class Hit(Labelled):
    facts: int
    types: list[str] = []
    description: str = ""


class Hits(BaseModel):
    matches: list[Hit]


class Health(BaseModel):
    status: Literal["ok"]
    version: str
    name: str
    model: str
    entities: int
    relations: int
    facts: int
    limits: dict[str, int]
