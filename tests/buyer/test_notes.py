from datetime import date

import openpyxl
import pytest

from relay_assay.errors import AssayError
from relay_assay.study.notes import Note, read_notes

HEADER = "relay,date,topic,note,link"


def test_a_workbook_with_real_dates_reads_as_the_csv_does(tmp_path):
    (tmp_path / "notes.csv").write_text(
        f"{HEADER}\nacme,2026/1/5,Entity,Acme Ltd,\nAcme,2026-03-04,training,No,https://a.example\n"
    )
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    book.active.append(["acme", date(2026, 1, 5), "Entity", "Acme Ltd"])
    book.active.append(["Acme", date(2026, 3, 4), "training", "No", "https://a.example"])
    book.save(tmp_path / "notes.xlsx")
    for name in ("notes.csv", "notes.xlsx"):
        assert read_notes(tmp_path / name, ["Acme"]) == [
            Note("Acme", date(2026, 3, 4), "training", "No", "https://a.example"),
            Note("Acme", date(2026, 1, 5), "entity", "Acme Ltd", ""),
        ]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("Acne,2026-01-05,entity,x,", "no relay 'Acne'"),
        ("Acme,03/04/2026,entity,x,", "year first"),
        ("Acme,2026-02-30,entity,x,", "year first"),
        ("Acme,,entity,x,", "year first"),
        ("Acme,2026-01-05,gossip,x,", "not one of"),
        ("Acme,2026-01-05,entity,,", "`note`"),
        ("Acme,2026-01-05,entity,x,javascript:alert(1)//https://a.example", "`link`"),
        ("Acme,2026-01-05,entity,x,//a.example", "`link`"),
    ],
)
def test_a_bad_note_is_refused_with_its_row(tmp_path, row, complaint):
    (tmp_path / "notes.csv").write_text(f"{HEADER}\n{row}\n")
    with pytest.raises(AssayError, match=f"row 2: .*{complaint}"):
        read_notes(tmp_path / "notes.csv", ["Acme"])
