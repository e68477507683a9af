"""The table of parameters."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tfgp.models.describing import unit_of

if TYPE_CHECKING:
    from tfgp.fit import Fit

# A target responds if the TF moves it by at least this share of its SD over the samples.
RESPONDS = 0.3


def flat_draws(fit: "Fit", name: str) -> np.ndarray:
    """(draws, entries)"""
    draws = fit.idata["posterior"][name].to_numpy()
    return draws.reshape(draws.shape[0] * draws.shape[1], -1)


def reported_values(fit: "Fit") -> np.ndarray:
    """The draws of every entry of the parameter table; one row for a point estimate."""
    rows = slice(1 if fit.method == "ml" else None)
    return np.hstack([flat_draws(fit, name)[rows] for name in fit.model.problem.table.parameters])


def summarise(fit: "Fit") -> pd.DataFrame:
    """Rows are named like `decay[CDKN1A]`. `status` is "fixed", "bound" or "ridge" where a value is no estimate."""
    problem, limits = fit.model.problem, fit.facts.get("limits", {})
    entries, values = problem.table.entries, reported_values(fit)
    lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
    table = pd.DataFrame(
        {
            "parameter": [e.parameter.name for e in entries],
            "gene": [problem.design.genes[e.gene] if e.gene >= 0 else "" for e in entries],
            "median": median,
            "lower": lower,
            "upper": upper,
            "unit": [e.parameter.unit for e in entries],
            "status": ["fixed" if e.is_fixed else limits.get(e.name, "") for e in entries],
        },
        index=pd.Index([e.name for e in entries], name="name"),
    )
    # Normalising the activity moves its scale into the amplitude, which is then no longer fixed.
    rescaled = (table["parameter"] == "amplitude") & (upper > lower) & (table["status"] == "fixed")
    table.loc[rescaled, "status"] = ""
    decay = table[table["parameter"].isin(["decay", "protein_decay"])]
    half_lives = decay.assign(
        parameter=decay["parameter"].str.replace("decay", "half_life"),
        median=np.log(2) / decay["median"],
        lower=np.log(2) / decay["upper"],
        upper=np.log(2) / decay["lower"],
        unit="time",
    ).rename(index=lambda name: name.replace("decay", "half_life", 1))
    offsets = table["parameter"] == "offset"
    table = pd.concat([table[~offsets], half_lives, table[offsets]])
    table["unit"] = [unit_of(unit, problem.design.data.time_unit) for unit in table["unit"]]
    gains, effect = table["parameter"] == "sensitivity", flat_draws(fit, "effect")
    table.loc[gains, "effect"] = np.median(effect, axis=0)
    table.loc[gains, "p_responds"] = np.mean(np.abs(effect) > RESPONDS, axis=0)
    if fit.method == "ml":
        table[["lower", "upper", "p_responds"]] = np.nan
    return table
