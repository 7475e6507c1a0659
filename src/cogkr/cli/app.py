"""The commands, in the order in which `--help` lists them."""

import typer

app = typer.Typer(
    help="Explainable knowledge-graph reasoning: which facts are missing, and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
