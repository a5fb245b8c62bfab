"""Workbooks, and the files of SAS, Stata and SPSS."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from helpers import COX, ROLES, cli, dataset, trial
from sas_files import write_catalog, write_sas7bdat

import synthgrid
from synthgrid import InputError
from synthgrid.data import limits, load_dataset, workbooks

ARMS, SITES = {1: "drug", 2: "placebo"}, {1: "Lyon", 2: "Oslo", 3: "Cork"}
LABELS = {"treatment": ARMS, "site": SITES}


def coded():
    """As the statistical packages keep it: codes, and days since 1960."""
    frame = trial()
    for name, labels in LABELS.items():
        frame[name] = frame[name].map({label: code for code, label in labels.items()})
    return frame.assign(enrolled=(frame["enrolled"] - pd.Timestamp("1960-01-01")).dt.days)


def rows_of(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def sas(write):
    def save(path):
        write(path, {"enrolled": "DATE9", "treatment": "ARM", "site": "SITE"})
        write_catalog(path.with_name("formats.sas7bcat"), {"ARM": ARMS, "SITE": SITES})
        return {"catalog": "formats.sas7bcat"}

    return save


def stata(path):
    frame = coded().astype({"weight": "float32", "months": "float32"})
    frame.to_stata(path, write_index=False, value_labels=LABELS, version=118)
    return {"columns": {"enrolled": "integer"}}


def spss(path, **options):
    frame = coded().assign(enrolled=trial()["enrolled"].dt.date).fillna(-99)
    options |= {"variable_value_labels": {**LABELS, "weight": {-99: "Refused"}}}
    pyreadstat.write_sav(frame, path, missing_ranges={"weight": [-99]}, **options)


SAVED_AS = {
    "t.XLSX": lambda path: workbook(path, rows_of(trial())) and None,
    "t.sas7bdat": sas(lambda path, formats: write_sas7bdat(coded(), path, formats)),
    "t.xpt": sas(lambda path, f: pyreadstat.write_xport(coded(), path, variable_format=f)),
    "floats.dta": stata,
    "dates.dta": lambda path: pyreadstat.write_dta(
        coded(), path, variable_value_labels=LABELS, variable_format={"enrolled": "%tdnn/dd/CCYY"}
    ),
    "t.sav": spss,
    "t.zsav": lambda path: spss(path, compress=True),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_each_format_is_the_same_dataset_here_and_at_a_url(tmp_path, name):
    keys = SAVED_AS[name](tmp_path / name) or {}
    for path in (name, f"file://{tmp_path / name}"):
        data = load_dataset({"path": path, **ROLES, **keys}, tmp_path)
        assert data.fingerprint() == dataset().fingerprint()
    if "columns" not in keys:
        dates = load_dataset({"path": name, **keys}, tmp_path).frame["enrolled"]
        assert dates.tolist() == trial()["enrolled"].tolist()


@pytest.mark.parametrize("name", ["t.XLSX", "t.sas7bdat", "t.xpt", "floats.dta", "t.sav"])
def test_a_damaged_file_is_refused_without_quoting_it(tmp_path, name):
    SAVED_AS[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for content in (b"", b"secret,1\n" * 200, whole[:300]):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name} is damaged") as refusal:
            load_dataset({"path": name}, tmp_path)
        assert "secret" not in str(refusal.value)


def test_every_command_takes_them(tmp_path):
    spss(tmp_path / "t.sav")
    book = workbook(tmp_path / "t.xlsx", rows_of(trial()))
    url, card = f"file://{tmp_path / 't.sav'}", ROLES | {"drop": "weight"}
    assert synthgrid.score(url, book, metrics="column_shapes").scores == {"column_shapes": 1}
    options = {"card": card, "progress": False}
    for command, keys in (
        (synthgrid.augment, {"target_size": 240}),
        (synthgrid.match, {"confounders": ["age"], "analysis": COX}),
    ):
        first, second = (command(table, **options, **keys).tables for table in (url, trial()))
        pd.testing.assert_frame_equal(*([*tables.values()][-1] for tables in (first, second)))
    out = tmp_path / "new.csv"
    assert cli("synthesize", url, "--generator", "independent", "--out", out).exit_code == 0
    assert set(pd.read_csv(out)["treatment"]) == {"drug", "placebo"}


def labelled(tmp_path, values, labels, **card):
    frame = pd.DataFrame({"x": values, "y": 1.5})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={"x": labels})
    return load_dataset({"path": "t.sav", **card}, tmp_path)


def test_a_spec_names_a_labelled_level_by_its_label_or_its_code(tmp_path):
    for treated, first in (("yes", "Yes"), (True, "Yes"), (2, 2), (1, 1)):
        arm = {"column": "x", "treated": treated}
        data = labelled(tmp_path, [1, 2, 2], {1: "No", 2: "Yes"}, arm=arm)
        assert data.arm.treated == (first,)
    data = labelled(tmp_path, ["a", "", "c"], {"a": "None", "b": "Some"})
    assert data.frame["x"].dropna().tolist() == ["None", "c"]


@pytest.mark.parametrize(
    ("mend", "values"),
    [
        ({"missing": ["refused"]}, [51, 62]),
        ({"missing": [999]}, [51, 62]),
        ({"columns": {"x": "integer"}}, [51, 999, 62]),
        ({"columns": {"x": "categorical"}}, ["51", "Refused", "62"]),
        ({"drop": "x"}, None),
    ],
)
def test_a_label_on_some_numbers_alone_must_be_settled(tmp_path, mend, values):
    with pytest.raises(InputError, match="column 'x' has a value label in row 2"):
        labelled(tmp_path, [51, 999, 62], {999: "Refused"})
    frame = labelled(tmp_path, [51, 999, 62], {999: "Refused"}, **mend).frame
    assert (frame["x"].dropna().tolist() if "x" in frame else None) == values


def test_statas_own_missing_values_are_gaps_in_labelled_integers(tmp_path):
    frame = pd.DataFrame({"x": pd.Series([1, "a", 2], dtype=object), "y": 1.5})
    options = {"missing_user_values": {"x": ["a"]}}
    labels = {"x": {1: "Alive", 2: "Dead", "a": "Lost"}}
    pyreadstat.write_dta(frame, tmp_path / "t.dta", variable_value_labels=labels, **options)
    column = load_dataset({"path": "t.dta"}, tmp_path).schema["x"]
    assert (column.levels, column.nullable) == (("Alive", "Dead"), True)


def test_a_transport_file_names_no_encoding_and_may_hold_several_tables(tmp_path):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(pd.DataFrame({"x": ["Z_rich", "Bern"]}), path, file_format_version=5)
    one = path.read_bytes().replace(b"Z_rich", "Zürich".encode("cp1252"))
    path.write_bytes(one)
    with pytest.raises(InputError, match="name its `encoding`"):
        load_dataset({"path": path})
    assert load_dataset({"path": path, "encoding": "cp1252"}).frame["x"][0] == "Zürich"
    path.write_bytes(one + one[240:])
    with pytest.raises(InputError, match="several tables"):
        load_dataset({"path": path})


def test_a_sheet_as_people_lay_it_out_gives_the_clean_files_numbers(tmp_path):
    frame = trial().sort_values("site", kind="stable", ignore_index=True)
    header, *rows = rows_of(frame.astype({"weight": object}).fillna({"weight": "#N/A"}))
    rows[0][4], rows[1][1] = f" {rows[0][4]} ", f"{rows[1][1]:%d %b %Y}"
    groups = [*header[:5], "Findings", None, None]
    totals = ["Total", *[None] * 6, 120]
    table = [["Trial 7"], [], groups, [None] * 5 + header[5:], *rows, [], totals, ["Source: CRF"]]

    def merge(sheet):
        for cells in (*(f"{letter}3:{letter}4" for letter in "BCDEF"), "G3:I3", "D5:D20"):
            sheet.merge_cells(cells)
        sheet.parent.create_sheet("Empty")
        sheet.parent.create_sheet("Read me", 0).append(["Exported on Monday"])
        sheet.parent.create_sheet("Lists").append(["a", "b"])
        sheet.parent["Lists"].sheet_state = "hidden"

    path = workbook(tmp_path / "t.xlsx", [[None, *row] for row in table], merge)
    assert load_dataset({"path": path, **ROLES}).fingerprint() == dataset(frame).fingerprint()


def test_one_of_several_sheets_must_be_named(tmp_path):
    def second(sheet):
        sheet.parent.create_sheet("Year 2").append(["x"])
        sheet.parent["Year 2"].append([8])

    path = workbook(tmp_path / "t.xlsx", [["x"], [7]], second)
    with pytest.raises(InputError, match=r"Say `sheet: \.\.\.`. Choose from: Sheet, Year 2"):
        load_dataset({"path": path})
    with pytest.raises(InputError, match="Did you mean 'Year 2'"):
        load_dataset({"path": path, "sheet": "Year2"})
    assert load_dataset({"path": path, "sheet": "year 2"}).frame["x"].tolist() == [8]


def test_typed_cells_keep_their_value_among_text(tmp_path):
    rows = [
        ["x", "day", "code"],
        [1.234, datetime.date(2020, 3, 4), "007"],
        ["2,5", "05/06/2020", 7],
    ]
    card = {"decimal": ",", "columns": {"day": {"kind": "date", "format": "%d/%m/%Y"}}}
    frame = load_dataset({"path": workbook(tmp_path / "t.xlsx", rows), **card}).frame
    days = [pd.Timestamp("2020-03-04"), pd.Timestamp("2020-06-05")]
    assert frame.to_dict("list") == {"x": [1.234, 2.5], "day": days, "code": ["007", "7"]}


SWAPPED = [*(datetime.date(2020, day, 1) for day in range(1, 13)), "13/01/2020", "14/01/2020"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(9), "#DIV/0!"], "'x' holds numbers, but not in row 10"),
        (SWAPPED, "swapped their day and month"),
        (["=6*7"], "no rows"),
    ],
)
def test_what_a_spreadsheet_has_spoilt_is_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        load_dataset({"path": workbook(tmp_path / "t.xlsx", [["x"], *([c] for c in cells)])})


def test_a_small_file_that_stands_for_a_huge_table_is_refused(tmp_path, monkeypatch):
    far = workbook(tmp_path / "far.xlsx", [["x"], [1]], lambda s: s.cell(2**20, 2**14, "here"))
    with pytest.raises(InputError, match="spans too many cells"):
        load_dataset({"path": far})
    with zipfile.ZipFile(far, "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings2.xml", " " * 10**6)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacks to over"):
        load_dataset({"path": far})
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    monkeypatch.setattr(pd, "read_parquet", None)
    spss(tmp_path / "t.zsav", compress=True)
    trial().to_parquet(tmp_path / "t.parquet")
    trial().to_parquet(tmp_path / "parts.parquet", partition_cols=["site"])
    for name in ("t.zsav", "t.parquet", "parts.parquet"):
        with pytest.raises(InputError, match=r"200 rows .* 1,000 values"):
            load_dataset({"path": name}, tmp_path)


def test_a_column_past_the_limit_on_levels_is_refused():
    codes = np.arange(limits.MAX_LEVELS + 1)
    card = {"name": "t", "data": pd.DataFrame({"code": codes}), "columns": {"code": "categorical"}}
    with pytest.raises(InputError, match="'code' has over 100,000 levels"):
        load_dataset(card)
