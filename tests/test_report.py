"""The HTML pages, as headless Chromium shows them."""

import base64
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from fabricated import scores, stored
from helpers import cli, cohort, entry, trial
from playwright.sync_api import sync_playwright

import synthgrid

ODD = "<img src=x onerror=alert(1)> $a^$ &amp;"
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def opened():
    """Opens a file, and sees that it asks for nothing, raises nothing and fits the screen."""
    if BROWSER is None:
        pytest.skip("no Chromium is on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-quic"])

        def opened(path, width=1280):
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            events = []
            for kind in ("request", "console", "pageerror", "dialog"):
                page.on(kind, lambda event: events.append(getattr(event, "url", event)))
            page.goto(Path(path).as_uri())
            assert events == [Path(path).as_uri()]
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield opened


def all_text(path):
    """With that of the figures."""
    text = Path(path).read_text()
    images = re.findall(r"svg\+xml;base64,([^\"]+)", text)
    drawn = re.findall(r">([^<]+)</text>", "".join(base64.b64decode(i).decode() for i in images))
    return re.sub(r"base64,[^\"]+", "", text) + "\n".join(drawn)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    broken = {"name": "broken", "params": {"fault": "quotes", "rows": 140}}
    broken["use"] = f"{Path(__file__).with_name('faulty.py')}:Faulty"
    quality = {"use": "quality", "params": {"metrics": ["detection_auc", "membership_auc"]}}
    spec = {
        "generators": [{"name": ODD, "use": "gaussian-copula"}, "bootstrap", broken],
        "datasets": [
            entry(trial(), where={"site": ["Lyon", "Oslo", "Cork"]}),
            {"use": "sim-binary", "name": "null", "params": {"effect": 0}},
        ],
        "tasks": [
            {"use": "accrual", "r": [0.3, 0.5], "params": {"m": 2}},
            quality,
        ],
        "seeds": 2,
    }
    synthgrid.run(spec, folder, progress=False)
    assert cli("report", folder).stdout.strip() == str(folder / "report.html")
    return folder / "report.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_opens_offline_with_every_part(opened, report, width):
    page = opened(report, width)
    assert page.locator("h2").all_inner_texts() == [
        *("Overall", "By task", "Ranks", "Criteria against r", "Effects against the full trial"),
        *("False positives and coverage", "Privacy against utility", "By dataset", "Cost"),
        *("Full trials", "Failures", "What the columns mean", "Provenance"),
    ]
    assert ODD in page.locator(".ranking").first.inner_text()
    assert "ValueError: bad row" in page.locator("#failures + div").inner_text()
    explained = set(page.locator("dt").all_text_contents()) | {"Generator"}
    assert set(page.locator(".ranking button").all_text_contents()) <= explained


def test_a_click_sorts_a_ranking(opened, report):
    table = opened(report).locator(".ranking").first
    board = synthgrid.leaderboard(report.parent, view="overall")

    def after_click(heading):
        table.get_by_role("button", name=heading).click()
        return [row.get_attribute("data-order") for row in table.locator("tbody th").all()]

    for ascending in (True, False):
        expected = board.sort_values("fit_seconds", ascending=ascending)["generator"]
        assert after_click("Fit seconds") == expected.tolist()
    assert after_click(re.compile("^Rank")) == board["generator"].tolist()


def test_the_report_holds_no_patient_and_no_path(report):
    text = all_text(report)
    assert "faulty.py:Faulty" in text
    assert not re.search(rf"Lyon|Oslo|P00\d\d|2020-|{re.escape(str(Path(__file__).parent))}", text)


@pytest.mark.parametrize("done", [None, "seed < 0"])
def test_a_run_of_failures_or_of_nothing_yet_has_a_report(tmp_path, done):
    failed = np.full((2, 2, 3), np.nan)
    tables = [scores(name, r=(0.2, 0.4), ci_overlap=failed) for name in ("a", "b", "real")]
    text = all_text(synthgrid.report(stored(tmp_path, *tables, done=done)))
    assert ("unfinished" if done else "boom") in text
    assert "first rank" not in text


def test_the_report_stops_growing_with_the_grid(tmp_path):
    values = np.random.default_rng(0).random((150, 30, 1, 2))
    tables = [scores(f"g{i}", ci_overlap=own) for i, own in enumerate(values)]
    path = Path(synthgrid.report(stored(tmp_path, *tables), out=tmp_path / "pages/all.html"))
    assert path.stat().st_size < 1e6
    assert "The first 100 of 150 generators" in path.read_text()


def test_score_draws_columns_and_associations_but_no_single_patient(opened, tmp_path):
    real, synthetic = cohort(300), cohort(300, seed=1)
    for table in (real, synthetic):
        table.loc[0, ["site", "marker"]] = "Tromso", 987.654
        table.rename(columns={"dose": ODD}, inplace=True)
        table["nothing"], table["same"] = np.nan, 3
    real.to_csv(tmp_path / "real.csv", index=False)
    synthetic.to_csv(tmp_path / "new.csv", index=False)
    files = [tmp_path / name for name in ("real.csv", "new.csv")]
    assert (
        cli("score", *files, "--metrics", "fidelity", "--html", tmp_path / "s.html").exit_code == 0
    )
    text = all_text(tmp_path / "s.html")
    assert "Lyon" in text
    assert not re.search(r"Tromso|987|\n[1-9]\d00?\n(?<!100\n)", text)
    titles = opened(tmp_path / "s.html", 360).locator("h4").all_inner_texts()
    assert [title.partition(" (missing")[0] for title in titles[:-3]] == list(real)
    assert titles[-3:] == ["Real", "Synthetic", "Synthetic less real"]


def test_secrets_and_folders_stay_out_of_the_report(tmp_path):
    table = scores("a", ci_overlap=[[[np.nan]]])
    folder = stored(
        tmp_path, table.assign(reason="OSError: no '/home/ann lee/study/w.pt' in mg/dL")
    )
    params = {
        "api_key": "sk-1",
        "unit": "mmol/L",
        "file": r"C:\Users\ann\x.bin",
        "url": "s3://ann/y",
    }
    manifest = json.loads((folder / "provenance.json").read_text())
    manifest["spec"] = {"generators": [{"use": "ann/g.py:G", "params": params}]}
    (folder / "provenance.json").write_text(json.dumps(manifest))
    text = all_text(synthgrid.report(folder))
    assert not re.search(r"\bann\b|sk-1", text)
    assert all(kept in text for kept in ("w.pt&#39; in mg/dL", "mmol/L", "x.bin", "g.py:G"))
