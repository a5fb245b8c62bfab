"""Schemas, and files as people save them."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROLES, dataset, trial

from synthgrid import InputError
from synthgrid.data import Schema, limits, load_dataset
from synthgrid.data.redaction import describe_error
from synthgrid.tasks import analyse


def from_text(tmp_path, text, **card):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_dataset({"path": "t.csv", **card}, tmp_path)


def test_kinds_are_inferred_and_can_be_overridden():
    frame = trial(30).assign(
        smoker=["yes", "no", None] * 10,
        seen=["27 Dec 2020", None, "2021-01-05"] * 10,
        born=[datetime.date(1950, 1, day + 1) for day in range(30)],
        record_id=np.arange(30) * 7,
        days=np.arange(30) * 7,
    )
    kinds = {column.name: column.kind for column in Schema.infer(frame).columns}
    assert kinds == {
        **dict.fromkeys(["patient", "record_id"], "identifier"),
        **dict.fromkeys(["enrolled", "seen", "born"], "date"),
        **dict.fromkeys(["site", "treatment"], "categorical"),
        **dict.fromkeys(["age", "days"], "integer"),
        **dict.fromkeys(["weight", "months"], "continuous"),
        **dict.fromkeys(["died", "smoker"], "boolean"),
    }
    schema = Schema.infer(frame, {"days": "categorical", "age": {"min": 18, "max": 100}})
    assert len(schema["days"].levels) == 30
    assert (schema["age"].min, schema["age"].max) == (18, 100)
    assert schema.decode(schema.encode(frame))["seen"].isna().sum() == 10


def test_encoding_round_trips():
    frame = trial().drop(columns="patient")
    frame.loc[::7, ["enrolled", "site", "died"]] = np.nan
    schema = Schema.infer(frame)
    pd.testing.assert_frame_equal(schema.decode(schema.encode(frame)), frame)


def test_csv_parquet_and_a_dataframe_are_one_dataset(tmp_path):
    trial().to_csv(tmp_path / "t.csv", index=False)
    trial().set_index("patient").to_parquet(tmp_path / "t.parquet")
    loaded = [load_dataset({"path": name, **ROLES}, tmp_path) for name in ("t.csv", "t.parquet")]
    assert {data.fingerprint() for data in loaded} == {dataset().fingerprint()}


def csv(frame=None, **options):
    return (trial() if frame is None else frame).to_csv(**{"index": False, **options})


SAVED_AS = {
    "semicolons and decimal commas": lambda: csv(sep=";", decimal=","),
    "quoted decimal commas": lambda: csv(decimal=","),
    "tabs": lambda: csv(sep="\t"),
    "windows": lambda: "\ufeff" + csv(lineterminator="\r\n"),
    "a title": lambda: "Trial export, final\n\n" + csv(),
    "a padded title": lambda: "Trial export,,,,,,,\n,,,,,,,\n" + csv(),
    "empty rows": lambda: csv().replace("\nP0007", "\n\n,,,,,,,\n \nP0007") + ",,,,,,,\n\n",
    "spare columns": lambda: csv().replace("\n", ",,\n"),
    "row numbers": lambda: csv(index=True),
    "padded cells": lambda: csv().replace(",", " , "),
    "capital headers": lambda: csv(trial().rename(columns=str.upper)),
    "capital levels": lambda: csv().replace("drug", "DRUG", 9).replace("placebo", "Placebo"),
    "stray stops and wide letters": lambda: (
        csv().replace("drug", "drug.", 2).replace("placebo", "\uff50lacebo", 1)
    ),
    "units": lambda: csv(trial().assign(age=trial()["age"].astype(str) + " years")),
    "NA": lambda: csv(na_rep="NA"),
    "a dot": lambda: csv(na_rep="."),
    "words for gaps": lambda: csv(na_rep="Unknown").replace("Unknown", ".a", 2),
    "the gaps of SPSS": lambda: csv(na_rep="#NULL!"),
    "invisible characters": lambda: csv().replace("drug", "drug\u200b", 2).replace("36.0", "36\0"),
    "totals and a note": lambda: csv() + "Total:,,,,11876,,,120\n\nSource: the CRF,,,,,,,\n",
    "day first": lambda: csv(date_format="%d/%m/%Y"),
    "month first": lambda: csv(date_format="%m/%d/%y"),
    "month names": lambda: csv(date_format="%d %b %Y"),
    "SAS dates": lambda: csv(date_format="%d%b%Y"),
    "yes and no": lambda: csv(trial().assign(died=trial()["died"].map({0: "No", 1: "Yes"}))),
    "true and false": lambda: csv(trial().astype({"died": bool})),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_files_numbers(tmp_path, form):
    data, clean = from_text(tmp_path, SAVED_AS[form](), **ROLES), dataset()
    np.testing.assert_array_equal(data.values, clean.values)
    np.testing.assert_array_equal(data.order, clean.order)
    assert analyse(data) == analyse(clean)


def test_real_levels_and_codes_survive(tmp_path):
    text = "region,therapy,code,x\nNA,None,007,1.5\nEU,chemo,7,\nNA,None,012,2\n"
    frame = from_text(tmp_path, text).frame
    assert frame["region"].tolist() == ["NA", "EU", "NA"]
    assert frame["therapy"].tolist() == ["None", "chemo", "None"]
    assert frame["code"].tolist() == ["007", "7", "012"]


def test_words_that_may_be_gaps_or_totals_are_levels_among_levels(tmp_path):
    rows = [f"Total,{row % 2},{row * 1.5}" for row in range(20)]
    frame = from_text(tmp_path, "\n".join(["surgery,node,x", "Total,Unknown,unknown", *rows])).frame
    assert (len(frame), frame["node"][0], frame["x"].isna().sum()) == (21, "Unknown", 1)


def test_worded_dates_with_a_blank_are_dates_with_a_gap(tmp_path):
    frame = from_text(tmp_path, "seen,x\n27 Dec 2020,1.5\n,2.5\n3 Jan 2021,3.5\n").frame
    assert frame["seen"].tolist() == [
        pd.Timestamp("2020-12-27"),
        pd.NaT,
        pd.Timestamp("2021-01-03"),
    ]


@pytest.mark.parametrize(
    ("text", "message", "mend", "values"),
    [
        (
            "x,y\n03/04/2020,a\n05/06/2020,b\n",
            "day or the month first in column 'x'",
            {"columns": {"x": {"kind": "date", "format": "%d/%m/%Y"}}},
            [pd.Timestamp("2020-04-03"), pd.Timestamp("2020-06-05")],
        ),
        ("x;y\n1,234;a\n5,678;b\n", "decimal mark", {"decimal": ","}, [1.234, 5.678]),
        (
            "x,y\nAA,a\nAa,b\n",
            "differ only in letter case",
            {"columns": {"x": {"kind": "categorical", "levels": ["AA", "Aa"]}}},
            ["AA", "Aa"],
        ),
        (
            "x,y\n" + "".join(f"{x},a\n" for x in [*range(3, 10), "secret"]),
            r"'x' holds numbers, but not in row 8",
            {"missing": ["secret"]},
            [*range(3, 10)],
        ),
        ("x,y\né,a\nè,b\n".encode("cp1252"), "not utf-8", {"encoding": "cp1252"}, ["é", "è"]),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_mend(tmp_path, text, message, mend, values):
    with pytest.raises(InputError, match=message) as refusal:
        from_text(tmp_path, text)
    assert "secret" not in str(refusal.value)
    assert from_text(tmp_path, text, **mend).frame["x"].dropna().tolist() == values


def test_na_in_an_analysed_column_must_be_settled(tmp_path):
    text = "site,x\nNA,1\nEU,2\n"
    with pytest.raises(InputError, match="a level or a missing value"):
        from_text(tmp_path, text, strata="site")
    for missing, gaps in (([], 0), (["NA"], 1)):
        assert (
            from_text(tmp_path, text, strata="site", missing=missing).frame["site"].isna().sum()
            == gaps
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        ("a,b\n1,2\n3,secret,5\n6,7\n", "row 2 below the header .* 3 fields"),
        ('a,b\n1,2\n3,"secret\n6,7\n', "row 2 below the header .* opens a quote"),
        ("born,x\n27/12/66,a\n13/01/90,b\n", "which century .* column 'born'"),
        ("secret,51,7\nother,62,8\n", "should be the header"),
        ("secret,Lyon,drug,F,51\nother,Oslo,drug,M,62\n", "should be the header"),
    ],
)
def test_a_broken_file_is_refused_without_quoting_it(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        from_text(tmp_path, text)
    assert "secret" not in str(refusal.value)


def test_a_table_past_the_limits_is_refused(tmp_path):
    names = [f"c{j}" for j in range(limits.MAX_COLUMNS + 1)]
    with pytest.raises(InputError, match="the limits are"):
        from_text(tmp_path, ",".join(names) + "\n")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"strata": ["sites"]}, "no column 'sites'. Did you mean 'site'"),
        ({"arm": "treatment"}, "which levels of 'treatment' are compared"),
        ({"arm": {"column": "treatment", "treated": "drugs"}}, "Did you mean 'drug'"),
        ({"where": {"site": "Lyons"}}, "Did you mean 'Lyon'"),
        ({"id": "weight"}, "'weight' is missing in row"),
        ({"id": "site", "strata": []}, "repeats the id"),
        ({"order": "site", "strata": []}, "must hold dates or numbers"),
        ({"order": "age"}, "never modelled"),
        ({"drop": ["age"]}, "has a role"),
        ({"columns": {"age": {"max": 50}}}, "does not fit its declared"),
        ({"columns": {"age": "intger"}}, "Did you mean 'integer'"),
        ({"columns": {"site": "boolean"}}, "not coded 0/1"),
    ],
)
def test_roles_that_do_not_fit_the_table_are_refused(roles, message):
    with pytest.raises(InputError, match=message):
        dataset(**roles)


def test_numbered_text_is_ordered_by_its_number():
    frame = trial(12).assign(patient=[f"P{i}" for i in range(1, 13)])
    assert dataset(frame, order="patient").order.tolist() == list(range(1, 13))


def test_free_text_and_identifiers_are_not_modelled():
    frame = trial().assign(note=[f"seen by doctor {i}" for i in range(200)], mrn=np.arange(200) * 3)
    assert list(dataset(frame).frame) == list(dataset().frame)


def test_the_fingerprint_follows_content_and_roles_but_not_the_name():
    frame = trial()
    gap = frame.assign(died=frame["died"].mask(frame.index == frame["died"].idxmin()))
    changed = [dataset(), dataset(gap), dataset(strata=[]), dataset(order=None)]
    assert len({data.fingerprint() for data in changed}) == 4
    assert dataset(name="other").fingerprint() == dataset().fingerprint()


def test_levels_that_look_like_yes_and_no_stay_apart(tmp_path):
    text = "arm,grade,smoker\nN,0,Y\nF,N,yes\nT,1,no\n"
    frame = from_text(tmp_path, text, columns={"grade": "categorical"}).frame
    assert frame.nunique().tolist() == [3, 3, 2]


def test_codes_that_look_like_numbers_stay_apart_and_decide_no_decimal_mark(tmp_path):
    text = "icd;answers;x;dose\n250.1;1,2;1.234;1\n250.10;1,20;5.678;1.0\n"
    columns = dict.fromkeys(["icd", "answers", "dose"], "categorical")
    assert from_text(tmp_path, text, columns=columns).frame.to_dict("list") == {
        "icd": ["250.1", "250.10"],
        "answers": ["1,2", "1,20"],
        "x": [1.234, 5.678],
        "dose": [1, 1],
    }
    with pytest.raises(InputError, match="the point in column 'x' a decimal mark"):
        from_text(tmp_path, "answers;x\n1,2;1.234\n2,3;5.678\n")


def test_prepare_keeps_numbered_categories_and_may_mend_text_among_numbers():
    frame = trial().assign(
        stage=pd.Categorical([1, 2, 3, 3] * 50), lab=["<5", *map(str, range(199))]
    )
    data = dataset(frame, prepare=lambda table: table.assign(lab=table["lab"].replace("<5", "2")))
    assert (data.schema["stage"].kind, data.schema["lab"].kind) == ("categorical", "integer")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.array(["9999-12-31"] * 200, dtype="datetime64[s]"), "after 2261 in row 1"),
        ([b"\xff"] * 200, "not UTF-8"),
        (["\ud800"] * 200, "not UTF-8"),
    ],
    ids=["date", "bytes", "surrogate"],
)
def test_a_column_that_cannot_be_held_is_named(column, message):
    with pytest.raises(InputError, match=f"column 'odd' .*{message}"):
        dataset(trial().assign(odd=column))


def test_a_repeated_level_is_one_level():
    levels = {"kind": "categorical", "levels": ["Lyon", "Oslo", "Cork", "lyon"]}
    assert dataset(columns={"site": levels}).schema["site"].levels == ("Cork", "Lyon", "Oslo")


def test_a_mistyped_value_is_not_answered_with_identifiers():
    with pytest.raises(InputError, match="no row has 'P9'") as refusal:
        dataset(trial(15), where={"patient": "P9"})
    assert "P0" not in str(refusal.value)


def test_a_foreign_message_loses_the_data_in_any_spelling():
    frame = trial(2).assign(dx="HIV", city="Zürich")
    text = f"dx_HIV in {json.dumps('Zürich')} on {frame['enrolled'][0]:%d %B %Y}"
    assert describe_error(ValueError(text), frame).count("*") == 3


def test_the_largest_integer_does_not_overflow():
    frame = pd.DataFrame({"n": [5, 7, 7, 2**63 - 1]})
    schema = Schema.infer(frame)
    assert schema.decode(schema.encode(frame))["n"].tolist() == pytest.approx(frame["n"].tolist())


def test_declared_levels_are_matched_in_one_pass(monkeypatch):
    from synthgrid.data import levels

    looked_at, loosely = [], levels._loosely
    monkeypatch.setattr(levels, "_loosely", lambda value: looked_at.append(value) or loosely(value))
    declared = {"code": {"kind": "categorical", "levels": [*range(400)]}}
    frame = pd.DataFrame({"code": np.arange(600) % 300})
    dataset = load_dataset({"name": "codes", "data": frame, "columns": declared})
    assert dataset.schema["code"].levels == tuple(range(400))
    assert len(looked_at) < 2000
