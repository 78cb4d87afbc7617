"""The `eligibility` command."""

from collections.abc import Sequence
from dataclasses import replace

from ...adapters.dicom.export import Export
from ...core.commissioning.eligibility import assess
from ...core.models.model import Model
from ..inputs.cases import Exported
from ..reports.eligibility import eligibility_document, eligibility_page, summary
from ..reports.pages import json_files
from .case_batch import Batch, Outcome, Settings
from .options import DONE


def eligibility(cases: Sequence[Exported], settings: Settings, others: Sequence[Model] = ()) -> Batch:
    """Returns the batch that estimates from contours alone which limits can be met, also by the `others` models."""
    by_model = [replace(settings, model=model) for model in (settings.model, *others)]

    def job(source: Exported) -> Outcome:
        export = Export(source.source)
        case = export.read_case(for_planning=False)
        folder = settings.folder(source, export.identity)
        forecasts = [each.forecast(source, case, default_beams=True) for each in by_model]
        results = [(forecast, assess(forecast.patient, forecast.prediction)) for forecast in forecasts]
        documents = {"eligibility": eligibility_document(results)}
        folder.write(json_files(documents) | {"eligibility.html": eligibility_page(source.name, results)}, context=None)
        verdict = f"Hard limits within reach: {' / '.join(result.answer for _, result in results)}"
        lines = tuple(summary(*pair) for pair in results)
        return Outcome(source.name, DONE, verdict, folder.path / "eligibility.html", documents, lines)

    return Batch(job, cases)
