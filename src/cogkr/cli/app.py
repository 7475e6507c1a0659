"""The commands, in the order in which `--help` lists them."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

import cogkr
from cogkr.cli import asking, curating, data, experiments, learning, serving
from cogkr.errors import CogKRError

_COMMANDS: list[Callable[..., None]] = [
    learning.demo,
    data.inspect,
    data.convert,
    data.split,
    learning.models,
    learning.train,
    asking.evaluate,
    asking.predict,
    asking.score,
    asking.explain,
    curating.complete,
    curating.audit,
    curating.query,
    learning.rules,
    learning.update,
    learning.calibrate,
    experiments.compare,
    experiments.tune,
    experiments.export,
    serving.serve,
]


class _Command(TyperCommand):
    allow_extra_args = True  # so that the refusal can say what usually causes them

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for option in self.params:
            if isinstance(option, TyperOption) and option.multiple:
                option.help = f"{option.help} Repeatable."

    def invoke(self, ctx: Any) -> Any:
        if ctx.args:
            names = " ".join(str(one.metavar) for one in self.params if not isinstance(one, TyperOption))
            raise CogKRError(
                f"{' '.join(ctx.args)!r} is left over: {self.name} takes {f'{names} and ' if names else ''}only the "
                f"flags that `cogkr {self.name} --help` lists, and a name with spaces goes in quotes"
            )
        return super().invoke(ctx)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Start with `cogkr demo`. `cogkr COMMAND --help` lists a command's flags.",
)
for command in _COMMANDS:
    app.command(cls=_Command)(command)


def _version(asked: bool) -> None:
    if asked:
        print(f"cogkr {cogkr.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version and exit.")] = False,
) -> None:
    """Explainable knowledge-graph reasoning: which facts are missing, and why."""
