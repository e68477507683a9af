"""`fit.check()` finds planted faults, and little else."""

import numpy as np
import paper_models as paper
import pytest

import tfgp
from tfgp.simulation import pulse, step, two_pulses

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
TIMES = np.linspace(0, 12, 9)


def serious(data, method="nuts", **settings):
    findings = (
        paper.Linear(data, **settings).fit(method, seed=1, draws=500).check().query("severity == 'serious'")
    )
    return set(zip(findings["code"], findings["gene"], strict=True))


def clean(seed, **options):
    return tfgp.simulate([pulse, step, two_pulses][seed % 3](12), TIMES, seed=seed, **options).data.to_frame()


def test_clean_simulations_raise_nothing_serious():
    assert sum(bool(serious(clean(seed))) for seed in range(20)) <= 2


@pytest.mark.parametrize("wave", [0, 1])
def test_an_unrelated_gene(wave):
    frame = clean(0)
    other = 3 + wave * np.cos(frame["time"] * 1.3) + np.random.default_rng(0).normal(0, 0.1, len(frame))
    assert ("unexplained_target", "G2") in serious(
        frame.assign(value=frame["value"].where(frame["gene"] != "G2", other))
    )


def test_a_half_life_of_fifty_experiments():
    decay = np.array([0.3, 0.6, np.log(2) / 600, 1.0, 0.4])
    assert ("undetermined_rate", "G3") in serious(
        clean(0, params={"decay": decay, "basal": decay, "sensitivity": np.ones(5)})
    )


@pytest.mark.parametrize("method", ["ml", "laplace", "nuts"])
def test_pure_noise(method):
    frame = clean(0)
    assert ("no_activity", "") in serious(
        frame.assign(value=np.random.default_rng(1).normal(5, 1, len(frame))), method
    )


def test_a_prior_that_overrules_the_data():
    found = serious(clean(0, params={"decay": [0.2, 0.4, 0.6, 0.8, 1.0]}), priors={"decay": {"G1": (1.5, 3)}})
    assert "prior_sensitive" in {code for code, _ in found}


def test_serious_findings_are_warned():
    with pytest.warns(tfgp.FitWarning, match="NUTS has not converged"):
        paper.Linear(clean(0)).fit(seed=1, draws=10, tune=10)
