"""The files of `validate`."""

from collections.abc import Mapping, Sequence

from ...core.commissioning.validation import MethodValidation
from ...core.protocol.schema import ClinicalProtocol
from ..runtime.batch import Refusal
from .pages import encode, page


def validation_files(
    methods: Mapping[str, MethodValidation],
    protocol: ClinicalProtocol,
    scheme: str,
    plans: int,
    passed_over: Sequence[Refusal],
) -> dict[str, bytes]:
    ranked = dict(sorted(methods.items(), key=lambda item: item[1].mean_dose_error_gy or 0))
    content = {
        "protocol": protocol.name,
        "scheme": scheme,
        "plans": plans,
        "passed_over": passed_over,
        "methods": ranked,
    }
    learning = {name: each.learning_curve["all"] for name, each in ranked.items() if each.learning_curve["all"]}
    return {"validation.json": encode(content), "report.html": page("validation.html", learning=learning, **content)}
