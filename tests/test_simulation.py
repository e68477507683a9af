"""The simulator against solutions worked out on paper, or by quadrature."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from tfgp.data import read
from tfgp.errors import InputError
from tfgp.simulation import demo, pulse, simulate, step, two_pulses

TIMES = np.array([0, 0.5, 2, 5, 12])
B, S, D = np.array([[0.2], [30.0]]), np.array([[1.0], [-2.0]]), np.array([[0.3], [400.0]])
KINETICS = {"basal": B[:, 0], "sensitivity": S[:, 0], "decay": D[:, 0]}


def noiseless(activity, times=TIMES, params=(), **options):
    return simulate(
        activity, times, genes=2, replicates=1, noise=0, params=KINETICS | dict(params), **options
    )


@pytest.mark.parametrize(
    ("initial", "params", "first"),
    [("steady", {}, (B + S) / D), ("basal", {}, B / D), ("free", {"transient": 0.7}, B / D + 0.7)],
)
def test_linear_response_to_a_ramp(initial, params, first):
    following = (B + S * (1 + TIMES - 1 / D)) / D
    expected = following + (first - following[:, :1]) * np.exp(-D * TIMES)
    simulation = noiseless(lambda t: 1 + t, params=params, initial=initial)
    np.testing.assert_allclose(simulation.data.matrix, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("options", "g"),
    [
        ({"motif": "michaelis_menten", "params": {"michaelis": 2}}, lambda p: p / (2 + p)),
        ({"motif": "repression", "params": {"michaelis": 2}}, lambda p: 1 / (2 + p)),
        ({"motif": "exponential"}, lambda p: p),
        ({"motif": "exponential", "response": lambda f: np.exp(f * np.array([2, 3]))}, lambda p: p**2),
    ],
)
def test_nonlinear_responses(options, g):
    f = two_pulses(12)
    simulation = noiseless(f, initial="basal", **options)
    integrals = [quad(lambda u, t=t: np.exp(-0.3 * (t - u)) * g(np.exp(f(u))), 0, t)[0] for t in TIMES]
    np.testing.assert_allclose(simulation.data.matrix.loc["G1"], 0.2 / 0.3 + np.array(integrals), rtol=1e-7)
    np.testing.assert_allclose(simulation.activity(TIMES), np.exp(f(TIMES)))


def test_cascade():
    options = {"motif": "cascade", "params": {"protein_decay": 0.5, "mrna_level": 3}}
    simulation = noiseless(lambda t: 1.0, initial="basal", **options)
    protein = 2 * (1 - np.exp(-0.5 * TIMES))
    target = B / D + 2 * S * (
        (1 - np.exp(-D * TIMES)) / D - (np.exp(-0.5 * TIMES) - np.exp(-D * TIMES)) / (D - 0.5)
    )
    assert simulation.data.genes == ["TF", "G1", "G2"]
    np.testing.assert_allclose(simulation.data.matrix, [np.full(5, 4), *target], rtol=1e-7)
    np.testing.assert_allclose(simulation.activity(TIMES), protein, atol=1e-8)
    np.testing.assert_allclose(noiseless(lambda t: 1.0, **options).activity([0, 30]), 2)


def test_several_tfs_add_up():
    first, second = pulse(12), step(12)
    both = noiseless(lambda t: np.array([first(t), second(t)]), params={"sensitivity": S * [1, 0.5]})
    summed = noiseless(lambda t: first(t) + 0.5 * second(t))
    np.testing.assert_allclose(both.data.matrix, summed.data.matrix, rtol=1e-7)
    assert both.activity(TIMES).shape == (5, 2)


def test_samples_before_the_start_see_the_initial_state():
    early = noiseless(lambda t: 1.0, [-2, 2], initial="basal")
    np.testing.assert_allclose(early.data.matrix, (B + S * (1 - np.exp(-D * [0, 2]))) / D, rtol=1e-7)
    late = noiseless(lambda t: 1.0, [1, 2], initial="basal", start=0)
    np.testing.assert_allclose(late.data.matrix, (B + S * (1 - np.exp(-D * [1, 2]))) / D, rtol=1e-7)


def test_conditions_share_kinetics():
    simulation = noiseless({"on": lambda t: 1.0, "off": lambda t: 0.0})
    assert simulation.data.conditions == ["on", "off"]
    levels = simulation.expression.groupby(["gene", "condition"])["value"].mean().unstack()
    np.testing.assert_allclose(levels[["on", "off"]], np.hstack([B + S, B]) / D)
    assert simulation.activity([1], "off") == [0]


@pytest.mark.parametrize(
    ("values", "noise", "variance"),
    [
        ("gaussian", [0.5], lambda mean: 0.25),
        ("gaussian", 0.2, lambda mean: 0.04 * mean.var()),
        ("counts", 0.2, lambda mean: mean + 0.04 * mean**2),
        ("normalised", 0.5, lambda mean: 0.25 * mean**2),
    ],
)
def test_noise(values, noise, variance):
    simulation = simulate(pulse(12), TIMES, genes=1, replicates=1500, noise=noise, values=values, seed=0)
    mean = simulation.expression["value"]
    z = (simulation.data.to_frame()["value"] - mean) / np.sqrt(variance(mean))
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.04)


@pytest.mark.parametrize("shape", [pulse, step, two_pulses])
def test_ready_made_curves(shape):
    curve = shape(60)(np.linspace(0, 60, 200))
    assert curve[0] == 0
    assert curve.max() == pytest.approx(2, abs=0.02)


def test_a_misspelt_parameter_is_named():
    with pytest.raises(InputError, match="Did you mean 'decay'"):
        simulate(pulse(12), TIMES, params={"decays": 1})


def test_the_demo_table_is_what_its_call_gives():
    stored = read(Path(__file__).parents[1] / "data" / "simulated_pulse.csv")
    pd.testing.assert_frame_equal(stored.to_frame(), demo().data.to_frame(), rtol=1e-5)
    assert stored.time_unit == "h"
