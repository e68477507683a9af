"""The figures of Gao et al. (2008). reports/paper.md gives the account of each."""

import sys
from pathlib import Path

import pytest

import tfgp

sys.path.insert(0, str(Path(__file__).parents[1]))
from reports import paper_setups as paper

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
QUIET = {"seed": paper.SEED, "progress": False}


@pytest.fixture(scope="module")
def linear(p53):
    return paper.linear(p53).fit("ml", **QUIET)


def test_figure_1_has_the_likelihood_of_an_independent_fit(linear):
    assert linear.log_likelihood == pytest.approx(-24.3420, abs=0.001)


def test_figure_1_has_the_printed_values(linear):
    values = paper.figure1_values(linear)
    assert len(values) == 13
    assert values["ours"].to_numpy() == pytest.approx(values["printed"].to_numpy(), rel=0.005)


def test_figure_2a_has_the_printed_curve_and_dips_below_zero(linear):
    assert paper.at_read_times(linear, "2a") == pytest.approx(paper.read_curve("2a")["mean"], abs=0.15)
    lowest = paper.shown(linear.activity(), "2a").nsmallest(1, "lower").iloc[0]
    assert lowest["lower"] < 0 < lowest["median"]
    assert lowest["time"] == pytest.approx(8, abs=1)


def test_figure_2b_has_the_printed_shape_and_stays_above_zero(p53):
    fit = paper.michaelis_menten(p53).fit("ml", starts=1, **QUIET)
    assert paper.correlation(fit, "2b") >= 0.98
    assert fit.activity()["lower"].min() > 0
    assert fit.log_likelihood > -34.9


def test_figure_3_rises_but_far_more_than_printed_and_with_no_dip(lexa):
    fit = paper.repression(lexa).fit("ml", start_from=paper.printed_lexa(), **QUIET)
    curve = paper.at_read_times(fit, "3")
    assert paper.correlation(fit, "3") >= 0.95
    assert curve.argmin() == 0
    assert curve[-1] / curve[0] > 100


def test_lexa_started_at_rest_falls_and_recovers(lexa):
    fit = tfgp.Repression(lexa, paper=True).fit(chains=1, tune=200, draws=300, **QUIET)
    start, early, late = fit.activity([0, 5, 60]).itertuples()
    assert early.upper < start.median / 2
    assert late.median > 3 * early.median


def test_figure_4_has_tigres_likelihood_at_tigres_values(mef2):
    likelihood = paper.cascade(mef2).log_marginal_likelihood(paper.tigre_mef2())
    assert likelihood == pytest.approx(-199.8308, abs=0.001)


def test_figure_4_has_the_printed_shape_and_names_its_unbounded_rates(mef2):
    fit = paper.cascade(mef2).fit("ml", **QUIET)
    assert fit.log_likelihood >= -199.9
    assert paper.correlation(fit, "4") >= 0.98
    extreme = {f"decay[{gene}]" for gene, rate in paper.tigre_mef2()["decay"].items() if not 0.01 < rate < 10}
    assert len(extreme) == 5
    assert extreme <= set(paper.unbounded(fit).index)
    assert "lengthscale" not in paper.unbounded(fit).index
