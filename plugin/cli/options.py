"""Options that several commands share."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ...core.base.errors import InputError

if TYPE_CHECKING:
    from ...core.library.entry import Selection
    from ..commands.jobs import Outcome
    from ..inputs.choices import ChoiceSources
    from ..runtime.batch import Refusal

FAILED = 2
NAME_AND_VALUE, TAG_AND_VALUE = "NAME=VALUE", "TAG=VALUE"  # such an option may be repeated, for other names

Texts = list[str] | None
Matches = Annotated[Texts, typer.Option("--match", metavar="ORGAN=NAME", help="The structure for an organ, or 'none'.")]
Prescriptions = Annotated[
    Texts, typer.Option("--prescription", metavar="TARGET=70Gy", help="A target's total dose, or 'none'.")
]
Fractions = Annotated[int | None, typer.Option(min=1, help="The number of fractions, if the plan lacks it.")]
NotSpared = Annotated[Texts, typer.Option(metavar="ORGAN", help="An organ that is deliberately not spared.")]
ChoicesFile = Annotated[Path | None, typer.Option("--choices", help="A YAML file of matches and prescriptions.")]
ProtocolName = Annotated[
    str | None, typer.Option(metavar="NAME_OR_FILE", help="See the protocols command. A library brings its own.")
]
Where = Annotated[
    Texts, typer.Option(metavar="KEY=VALUE", help="Select a library's plans by a tag, mark or plan; or !=.")
]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="Only plans from this day on, as 2026-03-31.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="Only plans up to this day.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to work on.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _Command(TyperCommand):
    """Refuses an option that is given twice. Typer would take the last one without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                raise InputError(f"{' / '.join(option.opts + option.secondary_opts)} is given twice. Give it once.")
            if option.metavar in (NAME_AND_VALUE, TAG_AND_VALUE):
                names = Counter(text.partition("=")[0].strip().casefold() for text in values[option.name or ""])
                if twice := [name for name, count in names.items() if count > 1]:
                    raise InputError(f"{option.opts[0]} sets '{twice[0]}' twice. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from ..runtime.log import start_log

        start_log(f"command {self.name}")
        return super().invoke(ctx)


class _Group(typer.Typer):
    def command(self, name: str | None = None, **settings: Any) -> Callable[[Any], Any]:
        return super().command(name, cls=_Command, **settings)


def group(text: str) -> typer.Typer:
    return _Group(
        help=text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def cases(metavar: str, text: str) -> Any:
    """The argument for a batch's folders. Typer would refuse them all for one that cannot be read."""
    return typer.Argument(metavar=metavar, help=text, readable=False)


def settled(
    match: Texts, prescription: Texts, fractions: int | None, choices: Path | None, not_spared: Texts = None
) -> "ChoiceSources":
    from ..inputs.choices import ChoiceSources

    return ChoiceSources(match or (), prescription or (), fractions, choices, not_spared or ())


def selection(where: Texts, since: str | None, until: str | None) -> "Selection":
    from ...core.library.entry import Selection

    return Selection.parse(where or (), since, until)


def show(outcome: "Outcome", label: str, with_warnings: bool = False) -> None:
    from ..runtime import console

    console.say(f"{label}: {outcome.headline or outcome.verdict}", ("bold", "bold red", "bold yellow")[outcome.status])
    for reason in outcome.reasons:
        console.say(f"  {reason}")
    for warning in outcome.row.warnings if with_warnings and outcome.row else ():
        console.say(f"  Warning: {warning}", "yellow")
    console.say(f"  Report: {outcome.report.absolute()}")


def fail_if_any(passed_over: Sequence["Refusal"]) -> None:
    from ..runtime import console

    if passed_over:
        console.complain(f"These cases were passed over: {', '.join(item.case for item in passed_over)}.")
        raise typer.Exit(FAILED)
