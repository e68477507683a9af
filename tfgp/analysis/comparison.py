"""How far an approximation is from NUTS, in each parameter and along the activity curve.

Each row has three measures. Positive parameters and exp activities are measured on a log scale.

| measure  | meaning                                               | good        | rough      |
|----------|-------------------------------------------------------|-------------|------------|
| shift    | approximate mean minus NUTS's, in NUTS's SDs          | within ±0.2 | ±0.5       |
| sd_ratio | approximate SD over NUTS's                            | 0.8 to 1.25 | 2/3 to 1.5 |
| mass     | share of NUTS's draws in the approximate 95% interval | from 0.90   | from 0.80  |

Anything further out is poor, and the verdict is that of the worst row. A measure is outside a range only if it
misses it by more than z Monte Carlo standard errors, where z is the normal quantile that leaves 5% / (3 × rows)
above it: 3.0 for 12 rows, 3.6 for 100 and 4.1 for 1,000. So chance alone rarely lowers the verdict, however
many rows there are. But a noisy measure is no evidence of a good fit, so the allowance is at most half the
distance from the good range to the rough one. Against a NUTS run that has not converged there is no verdict.

Fits that agree in each row may still differ in how the rows go together, which decides what they predict. So if
both have pointwise log likelihoods and their leave-one-out densities are over 4 apart, the verdict is at best rough.
"""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtri

from tfgp.analysis.sameness import require_same
from tfgp.errors import InputError
from tfgp.models.layer import MRNA
from tfgp.results.importance import leave_one_out
from tfgp.results.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.figure import Figure


RANGES = {
    "good": {"shift": (-0.2, 0.2), "sd_ratio": (0.8, 1.25), "mass": (0.9, 1.0)},
    "rough": {"shift": (-0.5, 0.5), "sd_ratio": (2 / 3, 1.5), "mass": (0.8, 1.0)},
}
GRADES = ("good", "rough", "poor")
_FALSE_ALARMS = 0.05
_SMALL_LOO = 4.0  # a difference that would not decide between two models
_ROWS_SHOWN = 10
_ADVICE = {
    "good": "It can stand in for NUTS on these data.",
    "rough": "It will do for exploring; report the intervals of NUTS.",
    "poor": "Use NUTS for these data.",
}


class Quantity(NamedTuple):
    """One row's draws from both fits, on the scale on which they are compared."""

    name: str
    label: str
    logged: bool
    approximate: np.ndarray
    exact: np.ndarray

    @property
    def title(self) -> str:
        return f"{self.name}[{self.label}]" if self.label else self.name


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row for each of `quantities`. Its `grade` is that row's own verdict.

    `loo_difference` is the approximation's leave-one-out log density minus NUTS's, if both have one.
    """

    approximation: Posterior
    nuts: Posterior
    quantities: list[Quantity]
    table: pd.DataFrame
    verdict: str | None
    loo_difference: float | None = None

    def worst_first(self) -> pd.DataFrame:
        table = self.table
        # To first order, the Kullback-Leibler divergence between two normals.
        distance = table["shift"] ** 2 / 2 + np.log(table["sd_ratio"].clip(lower=1e-9)) ** 2
        return table.iloc[np.lexsort([-distance, -table["grade"].map(GRADES.index)])]

    def plot(self) -> "Figure":
        """Both fits' activity bands, and their densities of the parameters that differ most."""
        from tfgp.plots.comparison import plot_comparison

        return plot_comparison(self)

    def _sentences(self) -> list[str]:
        title = f"{self.approximation.method} against NUTS"
        if self.verdict is None:
            return [
                f"{title}: no verdict.",
                "NUTS has not converged; see its check(), and run it for longer.",
            ]
        sentences = [f"{title}: {self.verdict}. {_ADVICE[self.verdict]}"]
        for part, rows in self.table.groupby(
            np.where(self.table["name"] == "activity", "Activity", "Parameters")
        ):
            counts = rows["grade"].value_counts()
            sentences.append(f"{part}: {', '.join(f'{counts[g]} {g}' for g in GRADES if g in counts)}.")
        if abs(self.loo_difference or 0) > _SMALL_LOO:
            sentences.append(
                f"Its leave-one-out log density differs by {self.loo_difference:+.1f}; choose between models by NUTS."
            )
        if (error := self.table["shift_mcse"].median()) > 0.1:
            sentences.append(
                f"Shifts are known only to ±{error:.2f}; more `draws` would make the verdict surer."
            )
        return sentences

    def __repr__(self) -> str:
        rows = self.worst_first().head(_ROWS_SHOWN).to_string(index=False, float_format="{:.2f}".format)
        return "\n".join([*self._sentences(), "The rows that differ most:", rows])

    def _repr_html_(self) -> str:
        first, *others = map(escape, self._sentences())
        rows = (
            self.worst_first().head(_ROWS_SHOWN).to_html(index=False, float_format="{:.2f}".format, border=0)
        )
        text = "<br>".join([f"<strong>{first}</strong>", *others, "The rows that differ most:"])
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{rows}</div>'


def compare(approximation: Posterior, nuts: Posterior) -> Comparison:
    """Judge a fit against a NUTS fit of the same model and data. An "ml" fit is judged on its activity alone.

    To judge only the approximation of the latent curve, make both fits with `fixed=ml.params`.

    Returns:
        A `Comparison`. Print it for the `verdict` (good, rough or poor) and its `table`'s worst rows, or `plot` it.
    """
    if not all(hasattr(fit, "idata") for fit in (approximation, nuts)):
        raise InputError("`compare` takes two fits, as in compare(model.fit('laplace'), model.fit('nuts')).")
    if nuts.method != "nuts":
        raise InputError(
            f"The second fit is the reference and must be by NUTS, not {nuts.method!r}. "
            "Call compare(approximation, nuts)."
        )
    require_same(approximation, nuts)
    quantities = _activities(approximation, nuts)
    if approximation.method != "ml":
        quantities = _parameters(approximation, nuts) + quantities
    table = pd.DataFrame([(q.name, q.label) for q in quantities], columns=["name", "label"]).assign(
        **_measures(approximation, nuts, quantities)
    )
    table["grade"] = _grades(table)
    gap = _loo_difference(approximation, nuts)
    grades = [*table["grade"], "rough" if abs(gap or 0) > _SMALL_LOO else "good"]
    verdict = None if nuts.convergence and nuts.convergence.failed else max(grades, key=GRADES.index)
    return Comparison(approximation, nuts, quantities, table, verdict, gap)


def _loo_difference(*fits: Posterior) -> float | None:
    if not all("log_likelihood" in fit.idata.children and len(fit.curves) >= 100 for fit in fits):
        return None
    approximate, exact = (leave_one_out(fit.idata["log_likelihood"][MRNA.name].to_numpy()) for fit in fits)
    return approximate - exact


def _parameters(approximation: Posterior, nuts: Posterior) -> list[Quantity]:
    quantities = []
    for name in filter(approximation.parameters.__contains__, nuts.parameters):
        parameter, columns = nuts.parameters[name], (fit.draws(name).T for fit in (approximation, nuts))
        for label, fixed, approximate, exact in zip(
            parameter.labels, parameter.is_fixed, *columns, strict=True
        ):
            if not fixed and np.ptp(exact) > 1e-12 * abs(exact[0]):
                quantities.append(_quantity(name, label, parameter.positive, approximate, exact))
    return quantities


def _activities(approximation: Posterior, nuts: Posterior) -> list[Quantity]:
    """At the sampling times, and halfway between them, where only the model holds the curve in place."""
    design = nuts.design
    between = (design.times[:-1] + design.times[1:]) / 2
    times = np.concatenate([design.times, between])
    order = np.argsort(times)

    def draws_of(fit: Posterior) -> np.ndarray:
        sampled = fit.draws("activity")
        shape = len(sampled), len(design.tfs), len(design.curves), -1
        both = np.concatenate([sampled.reshape(shape), fit.curves.activity(between)], axis=-1)
        return both[..., order].reshape(len(sampled), -1).T

    parts = pd.DataFrame({"tf": design.tfs}).merge(design.curves, how="cross").astype(str)
    distinct = parts.loc[:, parts.nunique() > 1].to_numpy().tolist()
    labels = [", ".join([*part, f"t={time:g}"]) for part in distinct for time in times[order]]
    approximate, exact = draws_of(approximation), draws_of(nuts)
    logged = nuts.has_positive_activity
    quantities = [
        _quantity("activity", label, logged, *draws)
        for label, *draws in zip(labels, approximate, exact, strict=True)
    ]
    # Where the curve is pinned, its draws differ only by rounding.
    widest = max(quantity.exact.std() for quantity in quantities)
    return [quantity for quantity in quantities if quantity.exact.std() > 1e-6 * widest]


def _quantity(name: str, label: str, logged: bool, approximate: np.ndarray, exact: np.ndarray) -> Quantity:
    if logged:
        approximate, exact = (np.log(np.clip(draws, 1e-300, 1e300)) for draws in (approximate, exact))
    return Quantity(name, label, logged, approximate, exact)


def _measures(approximation: Posterior, nuts: Posterior, quantities: list[Quantity]) -> dict[str, np.ndarray]:
    """The errors are by the delta method, and count the Monte Carlo error of both fits."""
    approximate = np.column_stack([quantity.approximate for quantity in quantities])
    exact = np.column_stack([quantity.exact for quantity in quantities])
    sd, exact_sd_error = exact.std(axis=0), _relative_sd_error(nuts, exact)
    shift, ratio = (approximate.mean(axis=0) - exact.mean(axis=0)) / sd, approximate.std(axis=0) / sd
    mean_error = np.hypot(_mean_error(approximation, approximate), _mean_error(nuts, exact)) / sd

    lower, upper = np.quantile(approximate, [0.025, 0.975], axis=0)
    inside = (lower <= exact) & (exact <= upper)
    mass_variance = _mean_error(nuts, inside) ** 2
    for level, end in [(0.025, lower), (0.975, upper)]:
        # The interval's ends are uncertain too: count the NUTS draws that one error moves in or out.
        error = _mean_error(approximation, approximate <= end)
        levels = np.clip([level - error, level + error], 0, 1).T
        low, high = np.transpose([np.quantile(x, at) for x, at in zip(approximate.T, levels, strict=True)])
        mass_variance += (np.mean((low < exact) & (exact <= high), axis=0) / 2) ** 2
    return {
        "shift": shift,
        "shift_mcse": np.hypot(mean_error, shift * exact_sd_error),
        "sd_ratio": ratio,
        "sd_ratio_mcse": ratio * np.hypot(_relative_sd_error(approximation, approximate), exact_sd_error),
        "mass": inside.mean(axis=0),
        "mass_mcse": np.sqrt(mass_variance),
    }


def _mean_error(fit: Posterior, draws: np.ndarray) -> np.ndarray:
    """The Monte Carlo error of each column's mean."""
    sd = draws.std(axis=0)
    if fit.method != "nuts":
        return sd * np.sqrt(
            1 / fit.facts.get("effective_draws", len(draws)) + 1 / fit.facts.get("resampled_ess", np.inf)
        )
    # Standardised, because ArviZ takes a column with a tiny range for a constant.
    chains = (draws / np.where(sd > 0, sd, 1)).reshape(fit.idata["posterior"].sizes["chain"], -1, len(sd))
    return sd / np.sqrt(array_stats.ess(chains, chain_axis=0, draw_axis=1, method="mean"))


def _relative_sd_error(fit: Posterior, draws: np.ndarray) -> np.ndarray:
    squares = (draws - draws.mean(axis=0)) ** 2
    return _mean_error(fit, squares) / np.maximum(2 * squares.mean(axis=0), 1e-300)


def _grades(table: pd.DataFrame) -> np.ndarray:
    z = -ndtri(_FALSE_ALARMS / (3 * len(table)))

    def within(measure: str, low: float, high: float) -> pd.Series:
        most = np.abs(np.subtract(RANGES["good"][measure], RANGES["rough"][measure])) / 2
        below, above = (np.minimum(z * table[f"{measure}_mcse"], limit) for limit in most)
        return table[measure].between(low - below, high + above)

    passed = [np.all([within(name, *ends) for name, ends in RANGES[g].items()], axis=0) for g in RANGES]
    return np.select(passed, list(RANGES), "poor")
