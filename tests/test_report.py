"""The HTML report and the CSV files."""

import csv
import os
import re
import shutil
import subprocess
from html import escape

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import tfgp
from tfgp.report import page, write_csv
from tfgp.simulation import pulse, simulate, step

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
TIMES = [0, 1, 2, 3, 4, 6, 8, 10, 12]
MARKUP = "<b>x</b> & {{ 7*7 }}"


@pytest.fixture(scope="module")
def fit():
    """Two conditions, and a third target that does not respond. Every kind of name holds markup."""
    curves = {MARKUP: pulse(12), "drug": step(12)}
    table = simulate(curves, TIMES, genes=3, params={"sensitivity": {"G3": 0}}, seed=1).data.to_frame()
    data = tfgp.read(table.replace({"gene": {"G3": MARKUP}}), time_unit="h")
    return tfgp.Linear(data, tf=MARKUP).fit("laplace", seed=7, draws=200)


@pytest.fixture(scope="module")
def report(fit, tmp_path_factory):
    return fit.report(tmp_path_factory.mktemp("report") / "report.html")


def cells_after(text, first):
    return re.findall("<td>(.*?)</td>", re.search(f"<td>{first}</td>(.*)", text)[1])


def test_report_holds_the_fits_numbers_and_findings(fit, report):
    text, summary = report.read_text("utf-8"), fit.summary()
    effect, responds, half_life, delay = cells_after(text, "G1")
    assert float(delay.split()[0]) == pytest.approx(summary.loc["delay[G1]", "median"], rel=0.005)
    assert float(effect) == pytest.approx(summary.loc["sensitivity[G1]", "effect"], abs=0.005)
    assert responds == "1.00"
    shown = [float(number) for number in re.findall(r"[\d.]+", half_life)]
    assert shown == pytest.approx(
        summary.loc["half_life[G1]", ["median", "lower", "upper"]].tolist(), rel=0.005
    )
    assert float(cells_after(text, "drug")[0].split()[0]) == pytest.approx(fit.peaks()["time"][1], rel=0.005)
    assert text.count("<strong>Serious.") == (fit.check()["severity"] == "serious").sum() > 0
    for phrase in ("half-life (h)", "seed 7", f"tfgp {tfgp.__version__}", "Each condition had its own"):
        assert phrase in text


def test_report_is_one_file_and_names_stay_text(report):
    text = report.read_text("utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', text))
    assert f"<td>{escape(MARKUP)}</td>" in text
    assert "<b>" not in text


def test_report_of_a_point_estimate_claims_no_intervals_and_opens_no_figure(tmp_path):
    data = simulate(pulse(12), TIMES, motif="repression", genes=2, seed=1).data
    fit, figures = tfgp.Repression(data).fit("ml", seed=1, draws=100, starts=1), plt.get_fignums()
    text = fit.report(tmp_path / "report.html").read_text("utf-8")
    assert " to " not in cells_after(text, "G1")[-1]
    assert "Probability of responding" not in text
    assert plt.get_fignums() == figures
    assert fit.plot_activity(plt.Figure().add_subplot(), log=True).get_yscale() == "log"


def test_report_says_when_the_peak_misses_a_fall(report, tmp_path):
    data = simulate(lambda t: -pulse(12)(t), TIMES, genes=3, seed=1).data
    fit = tfgp.Linear(data, tf="MYC").fit("laplace", seed=1, draws=100)
    assert "MYC falls further than it rises" in fit.report(tmp_path / "report.html").read_text("utf-8")
    assert "falls further" not in report.read_text("utf-8")


def test_failed_report_leaves_the_old_one(fit, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(page, "methods_paragraph", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit.report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_report_renders_in_chromium(report, tmp_path):
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs chromium on PATH")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--window-size=900,900"]
    flags += [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run([chromium, *flags, report.as_uri()], capture_output=True, timeout=90, check=True)
    assert f"<h1>Activity of {escape(MARKUP)}</h1>" in done.stdout.decode()
    pixels = plt.imread(tmp_path / "page.png")[..., :3]
    is_first_curve = (abs(pixels - [0, 0x72 / 255, 0xB2 / 255]) < 0.1).all(axis=-1)
    assert is_first_curve.any(axis=0).sum() > 500


def test_csv_keeps_names_as_text_and_numbers_as_numbers(tmp_path):
    names = ["=1+1", "+drug", "-IR", "@sum", " =2", "TP53", "-1.5", "β,\ncat"]
    table = pd.DataFrame({"gene": names, "=x": -0.1234567891}, pd.Index(["=a"] * 8, name="name"))
    with write_csv(table, tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["name", "gene", "'=x"]
    assert [row[1] for row in rows] == [*(f"'{name}" for name in names[:5]), *names[5:]]
    assert {(row[0], row[2]) for row in rows} == {("'=a", "-0.1234567891")}
