"""A cohort's ranking, and the reviewers' notes in its table."""

import csv
import html
import io
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from building import change_dose, rename
from running import ROOT, read, run

from priorplan.core.base.errors import InputError
from priorplan.core.library.entry import Selection
from priorplan.plugin import api
from priorplan.plugin.reports import cohort as reports
from priorplan.plugin.reports.cohort_rows import OLDER_CHECK, Row


def add(out, *cases, result="No flags", **fields):
    reports.record_cohort(
        out, [Row(case=case, result=result, fingerprint=case, **fields) for case in cases], Selection()
    )


def lines(out):
    return list(csv.reader(io.StringIO((out / "cohort.csv").read_text("utf-8-sig"))))


def table(out):
    header, *rows = lines(out)
    assert all(header) and len(set(header)) == len(header)
    return [dict(zip(header, row, strict=True)) for row in rows]


def save(out, rows, delimiter=","):
    with (out / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def commented(row, text):
    return [*row[:7], text, *row[8:]]


# Each gives the edited table, from its header and the rows of a and b, and the case of the notes 'one' and 'two'.
EDITS = {
    "blank headings": (lambda h, a, b: [[*h, "", ""], [*a, "one", "two"], b], "a"),
    "a blank first heading": (lambda h, a, b: [["", *h], ["one", *commented(a, "two")], ["", *b]], "a"),
    "beyond the last heading": (lambda h, a, b: [h, [*a, "one", "", "two"], b], "a"),
    "a row twice": (lambda h, a, b: [h, commented(a, "one"), b, commented(a, "two"), a], "a"),
    "their heading twice": (lambda h, a, b: [[*h, "Comment"], [*commented(a, "one"), "two"], b], "a"),
    "our heading twice": (lambda h, a, b: [["Result", *h, "caveat"], ["one", *a, "two"], ["", *b]], "a"),
    "the key twice": (lambda h, a, b: [["Case", *h], ["one", *commented(a, "two")], ["", *b]], "a"),
    "headings without letters": (lambda h, a, b: [[*h, "?", "!"], [*a, "one", "two"], b], "a"),
    "rows without a case": (lambda h, a, b: [h, a, commented([""] * 8, "one"), b, ["two"]], ""),
    "a mistyped case": (lambda h, a, b: [h, ["x", *commented(a, "one")[1:], "two"], b], ""),
    "above the header": (lambda h, a, b: [["case", "one"], [], ["two"], h, a, b], ""),
}


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("edit", EDITS)
def test_notes_are_kept_wherever_they_stand(tmp_path, edit, delimiter):
    add(tmp_path, "a", "b")
    change, case = EDITS[edit]
    save(tmp_path, change(*lines(tmp_path)), delimiter)
    add(tmp_path, "a", "c")
    rows = table(tmp_path)
    for note in ("one", "two"):
        assert [row["case"] for row in rows if any(note in cell.split(" | ") for cell in row.values())] == [case]
        assert re.search(rf"\b{note}( \||;|</)", (tmp_path / "cohort.html").read_text("utf-8"))
    add(tmp_path, "a", "c")
    assert table(tmp_path) == rows and [row["case"] for row in rows if row["case"]] == ["a", "b", "c"]


def test_a_second_untitled_column_does_not_hide_the_first(tmp_path):
    add(tmp_path, "a")
    header, row = lines(tmp_path)
    for note in ("one", "two"):
        save(tmp_path, [header, [*row, note]])
        add(tmp_path, "a")
    assert (table(tmp_path)[0]["note"], table(tmp_path)[0]["note (2)"]) == ("one", "two")


def test_a_table_with_text_typed_over_our_cells_is_kept_under_earlier(tmp_path):
    for _ in range(2):
        add(tmp_path, "a")
    assert not (tmp_path / "earlier").exists()
    header, row = lines(tmp_path)
    save(tmp_path, [header, [*row[:2], "ask the physician", *row[3:]]])
    add(tmp_path, "a")
    assert table(tmp_path)[0]["result"] == "No flags" and "physician" in (tmp_path / "earlier/cohort.csv").read_text()


def test_a_note_stays_text(tmp_path):
    add(tmp_path, "a")
    save(tmp_path, [["=1+1", "<script>"], *lines(tmp_path)])
    add(tmp_path, "a")
    assert table(tmp_path)[1]["comment"] == "'=1+1 | <script>"
    assert "<script>" not in (tmp_path / "cohort.html").read_text("utf-8")


def test_checks_at_once_and_a_table_saved_meanwhile_are_all_kept(tmp_path, monkeypatch):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda case: add(tmp_path, case), "abcdef"))
    header, first, *others = lines(tmp_path)
    page = reports.page

    def saving_meanwhile(*given, **named):
        save(tmp_path, [header, commented(first, "just now"), *others])
        return page(*given, **named)

    monkeypatch.setattr(reports, "page", saving_meanwhile)
    add(tmp_path, "g")
    assert [row["case"] for row in table(tmp_path)] == list("abcdefg") and table(tmp_path)[0]["comment"] == "just now"


def test_a_record_of_format_1_is_ranked_marked_and_keeps_its_verdicts(tmp_path):
    out = shutil.copytree(ROOT / "tests/compatibility/stored/cohort-1", tmp_path / "out")
    released = table(out)
    add(out, "new", result="Flagged", gravest="review", excess_gy=5.0)
    rows = {row["case"].removeprefix("phantom-"): row for row in table(out)}
    assert [(case, row["rank"]) for case, row in rows.items()] == [
        ("06", "Unsafe"),
        ("04", "Unsafe"),
        ("07", "Incomplete"),
        ("02", "Refused"),
        ("03", "Worth a review"),
        ("new", "Worth a review"),
        ("05", "Worth a review"),
        ("01", "No flags"),
    ]
    assert [case for case, row in rows.items() if OLDER_CHECK not in row["caveat"]] == ["02", "new"]
    for old in released:
        now = rows[old["case"].removeprefix("phantom-")]
        assert {column for column, cell in old.items() if now.get(column) != cell} <= {"caveat", "Rank"}
    assert (rows["01"]["verdict"], rows["01"]["Rank (2)"]) == ("Accepted", "first")
    assert read(out / "cohort.json")["format"] == 2 and "verdict" not in rows["01"]["caveat"]

    add(out, "phantom-01", result="Flagged", gravest="unsafe", excess_gy=50.0)
    first = table(out)[0]
    assert first["verdict"] == "Accepted" and "rank has changed" in first["caveat"] and "older" not in first["caveat"]


def test_a_record_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / "cohort.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="newer"):
        add(tmp_path, "a")


def test_every_list_has_the_gravest_first_and_every_warning(demo, model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    order, out = ["f-worst", "e-unsafe", "d-incomplete", "c-refused", "b-review", "a-fine"], tmp_path / "out"
    worst, unsafe, incomplete, refused, review, fine = (
        shutil.copytree(demo / "library/phantom-03", tmp_path / "exports" / name) for name in order
    )
    for case, hot_gy in ((worst, 105), (unsafe, 95)):
        change_dose(case, lambda gy, mask, hot_gy=hot_gy: np.where(mask("Rectum") & (gy > 45), hot_gy, gy))
    for case in (review, incomplete):
        change_dose(case, lambda gy, mask: gy + 8 * (mask("Bladder") & ~mask("PTV") & (gy < 60)))
    rename(incomplete, "Rectum", "Structure 7")
    (refused / "RD.dcm").unlink()
    (fine / "priorplan.yaml").write_text("prescription: {PTV_7800: 77 Gy}")
    result = run("check", tmp_path / "exports", "--model", model_path, "-o", out)
    ranks = ["Unsafe", "Unsafe", "Incomplete", "Refused", "Worth a review", "No flags"]
    assert [(row["case"], row["rank"]) for row in table(out)] == list(zip(order, ranks, strict=True))
    warnings = read(out / "a-fine/qa.json")["warnings"]
    assert any("the plan says 78 Gy" in warning for warning in warnings)
    for text in (result.out, (out / "cohort.html").read_text("utf-8"), (out / "cohort.csv").read_text("utf-8")):
        assert sorted(order, key=text.index) == order
        assert all(warning in html.unescape(text[text.index("a-fine") :]) for warning in warnings)

    shutil.copy(worst / "RD.dcm", fine)
    assert api.check(fine, model_path, out).status == 1
    assert next(row["rank"] for row in table(out) if row["case"] == "a-fine") == "Unsafe"
