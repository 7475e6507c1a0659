"""A table's rows as facts, or as what is said about nodes."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from cogkr.data import columns
from cogkr.data.columns import NodeRoles, Roles, plain_name
from cogkr.data.dataset import SPLIT_NAMES
from cogkr.data.headers import filled, find_header, first_row, start_at
from cogkr.data.options import Options
from cogkr.data.parts import ROLES, Parts
from cogkr.data.streams import uncompressed
from cogkr.data.table import Table, cell, shown
from cogkr.data.vocabulary import SPACE
from cogkr.errors import CogKRError

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "+1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "-1", "0.0"), False)
_ID_NAMES = ("id", "entityid", "nodeid")  # above an id, whatever the other column is called
_WIDE_HINT = "pass --wide if it has a key column and then one column for each relation"


def read_table(table: Table, options: Options, parts: Parts, split: str = "train", kind: str = "true") -> None:
    """Read whatever the table holds: facts, nodes, or both."""
    find_header(table, options, parts)
    if table.peek().is_empty():
        if any(name.upper().startswith(":START_ID") for name in table.header or ()):
            raise CogKRError(f"{table.name} is only a header; put it at the top of the file that holds its rows")
        return
    header = table.header or []
    nodes = columns.find_nodes(header)
    if options.wide:
        _read_wide(table, options, parts, split, kind)
    elif nodes and not columns.find_roles(header) and not _has_columns(header, options):
        parts.node_tables.append(f"{table.name} lists nodes, with the columns {shown(header)}; {_WIDE_HINT}")
        for batch in _batches(table, parts, len(header)):
            _describe_nodes(batch, nodes, parts)
    else:
        # APOC writes nodes and relationships into one table.
        _read_facts(table, _roles(table, options, parts), nodes if _is_apoc(header) else None, parts, split, kind)


def _is_apoc(header: list[str]) -> bool:
    return bool({"_start", "start.id"} & {name.lower() for name in header})


def _has_columns(header: list[str], options: Options) -> bool:
    names = [name for name in columns.column_list(options.columns or ()) if not name.startswith("=")]
    return bool(names) and all(columns.find_column(header, name) is not None for name in names)


def _column(table: Table, name: str) -> int:
    header = table.header or [""] * len(table.peek()["cells"][0])
    if (place := columns.find_column(header, name)) is None:
        own = f"its columns are {shown(header)}" if table.header else f"it has {len(header)} columns and no header"
        raise CogKRError(f"{table.name} has no column {name!r}; {own}")
    return place


def _roles(table: Table, options: Options, parts: Parts) -> Roles:
    header = table.header or []
    if options.columns:
        names = columns.column_list(options.columns)
        if len(names) != len(ROLES) or len(set(names)) < len(names) or "=" in names:
            raise CogKRError("--columns takes three columns, the head, the relation and the tail: drug,effect,target")
        relation = names[1][1:] if names[1].startswith("=") else _column(table, names[1])
        return columns.with_texts(header, Roles(_column(table, names[0]), relation, _column(table, names[2])))
    line, first = table.peek().row(0)
    places = filled(header or first)
    if roles := columns.find_roles(header):
        ends = header[roles.head], header[roles.tail]
        if roles.relation is None and "START_ID" in ends[0].upper():
            roles.relation = uncompressed(table.name).stem
            parts.note(f"{table.name} has no :TYPE column, so its relation is {roles.relation!r}")
        elif roles.relation is None and len(places) == len(ROLES) and options.header:
            (roles.relation,) = set(places) - {roles.head, roles.tail}
        elif roles.relation is None:
            raise CogKRError(
                f"{table.name}: cannot tell which of {shown(header)} is the relation; pass --columns "
                f"'{ends[0]},COLUMN,{ends[1]}', or '{ends[0]},=NAME,{ends[1]}' to give every row one relation"
            )
        for place in (roles.head, roles.relation, roles.tail):
            if isinstance(place, int):
                columns.find_column(header, header[place])  # refuses a name that two columns have
        return roles
    if not header and len(places) <= len(ROLES):
        # A margin of empty columns moves the facts; an empty cell in the first row does not.
        used = [p for p in range(len(first)) if p in places or table.peek().select((cell(p) != "").any()).item()]
        return Roles(used[0], used[1], used[2]) if len(used) == len(ROLES) == len(places) else Roles(0, 1, 2)
    if len(places) == len(ROLES) and (options.header or plain_name(header[places[1]]) in columns.RELATION_NAMES):
        return Roles(places[0], places[1], places[2])
    problem = (
        f"cannot tell which of {shown(header or first)} are the head, the relation and the tail; "
        f"pass --columns with their names or numbers, or {_WIDE_HINT}"
    )
    raise CogKRError(f"{table.name}: {problem}") if header else table.error(line, problem)


def _batches(table: Table, parts: Parts, width: int) -> Iterator[pl.DataFrame]:
    """The rows, less comments and repeats of the header. A cell past the last column means the row is shifted."""
    for batch in table.batches:
        if table.header and table.unit != "record":
            size, last = batch.height, len(table.header) - 1
            if batch.select((cell(last) == table.header[last]).any()).item():
                batch = batch.filter(pl.col("cells") != pl.lit(table.header, pl.List(pl.String)))
            parts.count("repeated headers skipped", size - batch.height)
        sizes = batch["cells"].list.len()
        if (sizes > width).any() and (
            long := batch.filter(pl.col("cells").list.slice(width).list.join("") != "")
        ).height:
            line, cells = long.row(0)
            problem = f"expected {width} columns, found {len(cells)}: {shown(cells)}"
            raise table.error(line, problem + ("" if table.header else "; pass --columns to choose three"))
        if table.unit == "line" and (sizes < width).any():
            comments = (pl.col("cells").list.len() == 1) & cell(0).str.starts_with("#")
            parts.count("comment lines skipped", batch.select(comments.sum()).item())
            batch = batch.filter(~comments)
        yield batch


def _id(place: int, space: int | str = "") -> pl.Expr:
    if space == "":
        return cell(place)
    prefix = cell(space) if isinstance(space, int) else pl.lit(space)
    return pl.when(cell(place) != "").then(prefix + SPACE + cell(place)).otherwise(pl.lit(""))


def _describe(batch: pl.DataFrame, what: str, key: pl.Expr, place: int, parts: Parts) -> None:
    pairs = batch.select(key=key, text=cell(place))
    if what == "types":  # KGX joins several with |, Neo4j with ; and APOC starts each with :
        text = pl.col("text")
        joined = pl.when(text.str.starts_with(":")).then(text.str.replace_all(":", "|")).otherwise(text)
        pairs = pairs.unique().with_columns(joined.str.extract_all("[^|;]+")).explode("text")
    parts.describe(what, pairs)


def _describe_nodes(batch: pl.DataFrame, nodes: NodeRoles, parts: Parts) -> None:
    for what, place in nodes.texts.items():
        _describe(batch, what, _id(nodes.key, nodes.space), place, parts)


def _marks(table: Table, used: set[int]) -> dict[str, int]:
    """The columns that say of each fact whether it is negated or true, and which split it is in."""
    marks = {}
    for place, name in enumerate(map(plain_name, table.header or ())):
        if name == "negated":
            marks[name] = place
        elif name in ("label", "truth", "istrue", "split") and place not in used:
            values = set(table.peek().select(cell(place).str.to_lowercase().unique()).to_series()) - {""}
            if values and values <= (SPLIT_NAMES if name == "split" else _TRUTH).keys():
                marks["split" if name == "split" else "truth"] = place
    return marks


def _read_facts(table: Table, roles: Roles, nodes: NodeRoles | None, parts: Parts, split: str, kind: str) -> None:
    header = table.header or []
    places = [place for place in (roles.head, roles.relation, roles.tail) if isinstance(place, int)]
    marks = _marks(table, set(places))
    used = {*places, *marks.values(), *(place for _, _, place in roles.texts)}
    used |= {nodes.key, *nodes.texts.values()} if nodes else set()
    if unused := [name for place, name in enumerate(header) if name and place not in used]:
        parts.note(f"{table.name}: columns not used: {shown(unused)}")
    ids = {place: _id(place, roles.spaces.get(place, "")) for place in places}
    relation = ids[roles.relation] if isinstance(roles.relation, int) else pl.lit(roles.relation)
    width = len(header) or max(max(places), *filled(table.peek()["cells"][0].to_list())) + 1
    for batch in _batches(table, parts, width):
        if nodes:
            is_node = (cell(roles.head) == "") & (cell(roles.tail) == "") & (cell(nodes.key) != "")
            _describe_nodes(batch.filter(is_node), nodes, parts)
            batch = batch.filter(~is_node)
        facts = batch.select(head=ids[roles.head], relation=relation, tail=ids[roles.tail])
        if (broken := facts.select(pl.any_horizontal(pl.all() == "")).to_series().arg_true()).len():
            line, cells = batch.row(broken[0])
            raise table.error(line, f"expected a head, a relation and a tail, found {shown(cells)}")
        for what, key, place in roles.texts:
            _describe(batch, what, ids[key], place, parts)
        if marks:
            _add_marked(table, batch, facts, marks, parts, split, kind)
        else:
            parts.add(facts, split, kind)


def _add_marked(
    table: Table, batch: pl.DataFrame, facts: pl.DataFrame, marks: dict[str, int], parts: Parts, split: str, kind: str
) -> None:
    meanings = {
        "negated": {"": kind} | {word: "false" if truth else kind for word, truth in _TRUTH.items()},
        "truth": {"": kind} | {word: kind if truth else "false" for word, truth in _TRUTH.items()},
        "split": {"": split} | SPLIT_NAMES,
    }
    facts = facts.with_columns(split=pl.lit(split), kind=pl.lit(kind))
    for mark, place in marks.items():
        words = batch.select(cell(place).str.to_lowercase()).to_series()
        values = words.replace_strict(meanings[mark], default=None, return_dtype=pl.String)
        if values.null_count():
            line, cells = batch.row(values.is_null().arg_true()[0])
            allowed = "train, valid or test" if mark == "split" else "true or false"
            raise table.error(line, f"expected {allowed} in column {place + 1}, found {cells[place]!r}")
        column = "split" if mark == "split" else "kind"
        facts = facts.with_columns(pl.when(pl.col(column) != "false").then(values).otherwise(column).alias(column))
    parts.add_mixed(facts)


def _read_wide(table: Table, options: Options, parts: Parts, split: str, kind: str) -> None:
    """The first column, or the first of --columns, is the key. `xLabel` labels the values of `x`."""
    if not (header := table.header):
        raise CogKRError(f"{table.name}: --wide needs a header that names the relations")
    places = [_column(table, name) for name in columns.column_list(options.columns or ())] or filled(header)
    key, *others = places if len(places) > 1 else [*places, *(p for p in filled(header) if p not in places)]
    owners = {plain_name(header[place]): place for place in (key, *others)} | {"": key}
    texts = [
        (what, owners[name.removesuffix(suffix)], place)
        for place, name in enumerate(map(plain_name, header))
        for what, suffix in (("labels", "label"), ("labels", "name"), ("descriptions", "description"))
        if name.endswith(suffix) and name.removesuffix(suffix) in owners and place != key
    ]
    relations = [place for place in others if place not in {text for _, _, text in texts}]
    for batch in _batches(table, parts, len(header)):
        if (keyless := batch.filter(cell(key) == "")).height:
            raise table.error(keyless["line"][0], f"the key column {header[key]!r} is empty")
        for what, owner, place in texts:
            _describe(batch, what, cell(owner), place, parts)
        for place in relations:
            facts = batch.select(head=cell(key), relation=pl.lit(header[place]), tail=cell(place))
            parts.add(facts.filter(pl.col("tail") != ""), split, kind)


def read_texts(table: Table, what: str, parts: Parts, *, override: bool = False) -> None:
    """A side table: an id, then its label, its description, or its types."""
    wanted = what.removeprefix("relation_")

    def named(cells: list[str]) -> NodeRoles | None:
        nodes = columns.find_nodes(cells)
        return nodes if nodes and wanted in nodes.texts else None

    def heads(cells: list[str]) -> bool:
        return bool(named(cells)) or (len(cells) == 2 and plain_name(cells[0]) in _ID_NAMES)

    row = first_row(table, lambda cells: len(filled(cells)) > 1)
    if table.header is None and row is not None and heads(table.peek().row(row)[1]):
        start_at(table, parts, row, header=True)
    elif row is not None and len(top := table.header or table.peek().row(row)[1]) > 2 and columns.find_roles(top):
        raise CogKRError(f"{table.name} was to hold {wanted}, but has a head and a tail; rename it to read it as facts")
    nodes = named(table.header or [])
    key, place = (nodes.key, nodes.texts[wanted]) if nodes else (0, 1)
    if table.peek().height and not table.peek().select((cell(place) != "").any()).item():
        raise CogKRError(f"{table.name} should have two columns: an id and its {wanted.removesuffix('s')}")
    for batch in table.batches:
        if wanted == "types" and not nodes:
            pairs = batch.select(key=cell(0), text=pl.col("cells").list.slice(1)).explode("text")
        else:
            pairs = batch.select(key=cell(key), text=cell(place))
            parts.count(f"rows with no {wanted.removesuffix('s')}, skipped", (pairs["text"] == "").sum())
            if not table.header and (long := batch.filter(cell(2) != "")).height:
                raise table.error(long["line"][0], f"expected an id and one text, found {shown(long.row(0)[1])}")
        parts.describe(what, pairs, override=override)
