"""The files of `compare`."""

from collections.abc import Sequence

from ...core.commissioning.comparison import Comparison
from ...core.dosimetry.dvh import VOLUME_PERCENT
from ..runtime.batch import Refusal
from .pages import encode, page


def comparison_files(comparison: Comparison, labels: Sequence[str], passed_over: Sequence[Refusal]) -> dict[str, bytes]:
    content = {"labels": labels, "passed_over": passed_over}
    return {
        "comparison.json": encode(content | vars(comparison) | {"volume_percent": VOLUME_PERCENT}),
        "report.html": page("comparison.html", comparison=comparison, **content),
    }
