"""Shows on the terminal what several commands return."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from ..commands.options import FAILED
from ..runtime import console

if TYPE_CHECKING:
    from ...core.models.model import Validation
    from ..commands.case_batch import Batch, Outcome, Outcomes
    from ..runtime.batch import Refusal


def show_outcome(outcome: "Outcome", label: str, with_warnings: bool = False) -> None:
    """Prints a case's verdict, its reasons and where its report is."""
    console.say(f"{label}: {outcome.headline or outcome.verdict}", ("bold", "bold red", "bold yellow")[outcome.status])
    for reason in outcome.reasons:
        console.say(f"  {reason}")
    for warning in outcome.row.warnings if with_warnings and outcome.row else ():
        console.say(f"  Warning: {warning}", "yellow")
    console.say(f"  Report: {outcome.report.absolute()}")


def show_batch(batch: "Batch") -> NoReturn:
    """Runs the batch, shows its progress and then its outcomes, and exits with the gravest status."""
    from ..runtime.batch import Refusal

    start, total = time.monotonic(), len(batch.cases)

    def on_each(outcome: "Outcome | Refusal", done: int) -> None:
        label = f"[{done}/{total}] {outcome.case}" if total > 1 else outcome.case
        if isinstance(outcome, Refusal):
            console.complain(f"{label}: {outcome.reason}")
        else:
            console.tell_warnings(outcome.case, outcome.notices if batch.scheduler else ())
            if total > 1:
                console.tell_progress(f"{label}: {outcome.headline or outcome.verdict}")
        if done % 5 == 0 and (left := console.time_left(time.monotonic() - start, done, total)):
            console.tell_progress(left)

    def on_end(outcomes: "Outcomes") -> None:
        # A case alone has just been told its warnings or its refusal; a batch lists them again.
        for outcome in outcomes:
            if not isinstance(outcome, Refusal):
                show_outcome(outcome, outcome.case, with_warnings=total > 1)
            elif total > 1:
                console.say(f"{outcome.case}: Refused", "bold yellow")
                console.say(f"  {outcome.reason}")

    outcomes = batch.run(on_each, on_end, lambda page: console.say(f"All plans, ranked: {page.absolute()}"))
    raise typer.Exit(max(getattr(outcome, "status", FAILED) for outcome in outcomes))


def show_accuracy(validation: "Validation") -> None:
    """Prints each structure's cross-validated errors."""
    rows = []
    for key, accuracy in validation.structures.items():
        errors = (f"{gy:.2f}" for gy in (accuracy.mean_dose_error_gy, accuracy.curve_error_gy))
        band = f"{100 * accuracy.band_coverage:.0f}", f"{accuracy.band_width_gy:.1f}"
        dropped = validation.refined.get(key)
        rows.append([key, str(accuracy.plans), *errors, *band, f"{dropped} poor ones dropped" if dropped else ""])
    header = "Cross-validated", "Plans", "Mean dose error[Gy]", "Curve error[Gy]", "In band[%]", "Band width[Gy]", ""
    console.show_table(header, rows)


def finish(text: str, passed_over: Sequence["Refusal"]) -> None:
    """Prints a command's last line, and fails if it has passed over any case."""
    console.say(text)
    if passed_over:
        console.complain(f"These cases were passed over: {', '.join(item.case for item in passed_over)}.")
        raise typer.Exit(FAILED)
