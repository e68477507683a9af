"""The table of parameters, and the part of the posterior that people read."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tfgp.errors import known_names
from tfgp.models.describing import unit_of
from tfgp.results.posterior import Posterior

# A target responds if the TF moves it by at least this share of its SD over the samples.
RESPONDS = 0.3
_ARVIZ_PANELS = 40  # ArviZ refuses to draw more


def summarise(fit: Posterior) -> pd.DataFrame:
    """Rows are named like `decay[CDKN1A]`. `status` is "fixed", "bound" or "ridge" where a value is no estimate."""
    limits, parts = fit.facts.get("limits", {}), []
    for name in (name for name in fit.idata["posterior"].data_vars if name in fit.parameters):
        parameter = fit.parameters[name]
        lower, median, upper = np.quantile(fit.estimates(name), [0.025, 0.5, 0.975], axis=0)
        # The amplitude of a normalised activity varies, although nothing is estimated for it.
        fixed = parameter.is_fixed & ~(upper > lower)
        columns = {
            "parameter": name,
            "gene": [fit.design.genes[gene] if gene >= 0 else "" for gene in parameter.genes],
            "median": median,
            "lower": lower,
            "upper": upper,
            "unit": parameter.unit,
            "status": np.where(fixed, "fixed", [limits.get(entry, "") for entry in parameter.entry_names]),
        }
        parts.append(pd.DataFrame(columns, pd.Index(parameter.entry_names, name="name")))
    table = pd.concat(parts)
    decay = table[table["parameter"].isin(["decay", *fit.spec.motif.rates])]
    half_lives = decay.assign(
        parameter=decay["parameter"].str.replace("decay", "half_life"),
        median=np.log(2) / decay["median"],
        lower=np.log(2) / decay["upper"],
        upper=np.log(2) / decay["lower"],
        unit="time",
    ).rename(index=lambda name: name.replace("decay", "half_life", 1))
    nuisance = table["parameter"].isin(nuisances(fit))
    table = pd.concat([table[~nuisance], half_lives, table[nuisance]])
    table["unit"] = [unit_of(unit, fit.design.data.time_unit) for unit in table["unit"]]
    gains, effect = table["parameter"] == "sensitivity", fit.estimates("effect")
    table.loc[gains, "effect"] = np.median(effect, axis=0)
    table.loc[gains, "p_responds"] = np.mean(np.abs(effect) > RESPONDS, axis=0)
    if fit.method == "ml":
        table[["lower", "upper", "p_responds"]] = np.nan
    return table


def nuisances(fit: Posterior) -> list[str]:
    """The names of the offsets and the sample errors."""
    return [name for name, parameter in fit.parameters.items() if parameter.neutral is not None]


def strongest_targets(fit: Posterior, most: int) -> list[str]:
    """All the targets in their own order or, if there are too many, those that a TF moves most clearly."""
    targets = fit.design.targets
    if len(targets) <= most:
        return targets
    low, middle, high = np.quantile(fit.estimates("effect"), [0.1, 0.5, 0.9], axis=0)
    # An effect beyond the gene's whole SD is being cancelled by something else, and is no clearer for that.
    effect = pd.Series(np.minimum(np.abs(middle), 1) - (high - low))
    return [targets[gene] for gene in effect.groupby(fit.design.link_gene).max().nlargest(most).index]


def for_arviz(fit: Posterior, genes: Any) -> xr.DataTree:
    posterior = fit.idata["posterior"].to_dataset()
    shared = [name for name, p in fit.parameters.items() if p.dim in (None, "tf")]
    shared += [name for name in fit.facts.get("added", []) if name in posterior]
    by_gene = [
        name
        for name in ("half_life", "delay", "effect")
        if "gene" in getattr(posterior.get(name), "dims", ())
    ]
    room = (_ARVIZ_PANELS - sum(posterior[name][0, 0].size for name in shared)) // len(by_gene)
    chosen = (
        strongest_targets(fit, max(room, 1))
        if genes is None
        else known_names("gene", genes, fit.design.targets)
    )
    posterior = posterior[shared + by_gene].sel(gene=chosen)
    moving = [name for name, x in posterior.items() if np.ptp(x.to_numpy(), axis=(0, 1)).any()]
    groups = {
        name: node.to_dataset() for name, node in fit.idata.children.items() if name not in ("curves", "mode")
    }
    return xr.DataTree.from_dict(groups | {"posterior": posterior[moving]})
