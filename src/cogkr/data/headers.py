"""Where a table's rows begin: past any title, and past the header if it has one."""

from __future__ import annotations

import re
from collections.abc import Callable

import polars as pl

from cogkr.data.columns import RELATION_NAMES, Roles, column_list, find_column, find_nodes, find_roles, plain_name
from cogkr.data.options import Options
from cogkr.data.parts import Parts
from cogkr.data.table import Table, cell, shown

_TITLE_ROWS = 30
_TOY_NAME = r"^\w$|^(e|node|entity)\d+$"
_HINT = "pass --header if it names the columns, --no-header if it is a fact, or --wide for a column to each relation"


def filled(cells: list[str]) -> list[int]:
    return [place for place, text in enumerate(cells) if text]


def start_at(table: Table, parts: Parts, row: int, *, header: bool) -> None:
    """Skip the rows above `row` of the first batch, and take that row as the header if it is one."""
    rows = table.peek()
    for line, cells in rows.head(row).iter_rows():
        parts.note(f"{table.name}, {table.unit} {line}: skipped as a title: {shown(list(filter(None, cells)))}")
    if header:
        table.header = rows["cells"][row].to_list()
    table.skip(row + header)


def first_row(table: Table, test: Callable[[list[str]], object]) -> int | None:
    return next(
        (row for row, cells in enumerate(table.peek()["cells"].head(_TITLE_ROWS).to_list()) if test(cells)), None
    )


def widest_row(table: Table) -> int:
    """The first row that is nearly as full as any near the top; a title is not."""
    most = max(len(filled(cells)) for cells in table.peek()["cells"].head(_TITLE_ROWS).to_list())
    return first_row(table, lambda cells: len(filled(cells)) >= min(most, max(3, most - 1))) or 0


def find_header(table: Table, options: Options, parts: Parts) -> None:
    """Set the table's header if it has one, and leave only its rows of data."""
    rows = table.peek()
    if table.header is not None or rows.is_empty():
        return
    names = [name for name in column_list(options.columns or ()) if not name.isdigit() and not name.startswith("=")]
    if options.header is False:
        row = None
    elif names:
        row = first_row(table, lambda cells: all(find_column(cells, name) is not None for name in names))
        row = widest_row(table) if row is None else row
    elif options.wide or options.header:
        row = widest_row(table)
    else:
        row = _named_row(table, rows)
    if row is not None:
        start_at(table, parts, row, header=True)
        return
    start_at(table, parts, _first_fact(rows), header=False)
    if options.header is None:
        _judge_first_fact(table, options, parts)


def _recurs(rows: pl.DataFrame, row: int, place: int) -> bool:
    """Whether a cell's text comes again in its column, in another row than a repeat of this one."""
    cells = rows["cells"][row].to_list()
    again = rows.filter(cell(place) == cells[place])
    return bool((again["cells"].list.join("\0") != "\0".join(cells)).any())


def _mentioned(rows: pl.DataFrame, places: list[int], test: Callable[[pl.Expr], pl.Expr]) -> bool:
    return bool(rows.select(pl.any_horizontal(test(cell(place)) for place in places).any()).item())


def _names_three_columns(table: Table, rows: pl.DataFrame, row: int, roles: Roles) -> bool:
    """Three usual names could still be a fact, such as `start type end` or `e1 r e2`."""
    cells, ends = rows["cells"][row].to_list(), [roles.head, roles.tail]
    below = rows.slice(row + 1)
    if any(re.search(_TOY_NAME, cells[place]) for place in ends):
        if below.is_empty() or _mentioned(below, ends, lambda text: text.str.contains(_TOY_NAME)):
            return False
    elif isinstance(roles.relation, int) and plain_name(cells[roles.relation]) in RELATION_NAMES:
        return True
    (middle,) = set(filled(cells)) - set(ends)
    # Where headers are the rule, a head and a tail make one even if the third name is unknown.
    return (roles.relation is not None or not table.bare) and not _recurs(rows, row, middle)


def _named_row(table: Table, rows: pl.DataFrame) -> int | None:
    """The row whose cells are the usual names of columns, unless it reads better as a fact."""
    facts_above = 0
    for row, cells in enumerate(rows["cells"].head(_TITLE_ROWS).to_list()):
        places, roles = filled(cells), find_roles(cells)
        if roles and len(places) != 3:
            return row
        if roles and _names_three_columns(table, rows, row, roles):
            return row
        if not roles and not facts_above and (nodes := find_nodes(cells)):
            marked = ":" in cells[nodes.key] or plain_name(cells[nodes.key]).endswith(("id", "index"))
            if len(places) != 3 or (marked and not _recurs(rows, row, places[1])):
                return row
        # A title may hold commas, and so look like a row; between tabs, a row is a row.
        facts_above += len(places) >= 3
        if facts_above > (0 if table.bare else 2):
            break
    return None


def _first_fact(rows: pl.DataFrame) -> int:
    """Without a header, only comments and lines set off by an empty one are a title. Others are broken facts."""
    start = 0
    top = rows.head(_TITLE_ROWS).rows()
    for row, (line, cells) in enumerate(top[:-1]):
        if len(filled(cells)) >= 3:
            break
        if (row == start and cells[0].startswith("#")) or (len(filled(cells)) == 1 and top[row + 1][0] > line + 1):
            start = row + 1
    return start


def _judge_first_fact(table: Table, options: Options, parts: Parts) -> None:
    """A header in the user's own words shares no name with the rows under it."""
    rows = table.peek()
    line, cells = rows.row(0)
    places = filled(cells)
    if options.columns:
        chosen = [find_column(cells, name) for name in column_list(options.columns)]
        places = [place for place in chosen if place is not None]
    if len(places) != 3 or _recurs(rows, 0, places[1]):
        return
    if any(re.search(r"^\d|[/:]", cells[place]) for place in places):  # ids, not the names of columns
        return
    rest, ends = rows.slice(1), [cells[place] for place in places[::2]]
    if rest.height < 2 or _mentioned(rest, places[::2], lambda text: text.is_in(ends)):
        return
    if plain_name(cells[places[1]]) in RELATION_NAMES:
        parts.note(f"{table.name}: {shown(cells)} was taken as a header for head, relation and tail")
        start_at(table, parts, 0, header=True)
        return
    problem = f"{shown(cells)} shares no name with the rows after it"
    if not table.bare and rest.select(cell(places[1]).is_duplicated().any()).item():
        raise table.error(line, f"{problem}; {_HINT}")
    parts.note(f"{table.name}, {table.unit} {line}: {problem}, and was read as a fact; {_HINT}")


def starts_like_a_header(facts: pl.DataFrame) -> bool:
    """Whether the first of these facts would be taken for a header, were they written as TSV without one."""
    rows = facts.head(1_000).select(cells=pl.concat_list(pl.all())).with_row_index("line", 1)
    find_header(table := Table("", iter([rows]), bare=True), Options(), Parts())
    return table.header is not None
