"""The true parameters: those that the user gives, and random ones for the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfgp.errors import InputError, known_names
from tfgp.simulation.motifs import Motif


def choose_parameters(
    motif: Motif,
    genes: int,
    tf_shape: tuple[int, ...],
    span: float,
    initial: str,
    values: str,
    given: Mapping[str, Any],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The given parameters, and random ones that suit them. `tf_shape` is () for one TF, else (TFs,)."""
    names = ["basal", "sensitivity", "decay", *motif.parameters]
    if initial == "free":
        names.append("transient")
    known_names("parameter for this motif and initial state", given, [*names, "delay"])
    names += ["delay"] * ("delay" in given)
    index = pd.Index([f"G{number + 1}" for number in range(genes)])

    def between(low: float, high: float) -> pd.Series:
        return pd.Series(np.exp(rng.uniform(np.log(low), np.log(high), genes)), index)

    def choose(name: str, default: pd.Series) -> pd.Series:
        return by_gene(name, given[name], default) if name in given else default

    level = between(0.5, 1.5) if values == "gaussian" else between(50, 1000)
    decay = choose("decay", np.log(2) / between(span / 20, span / 2))
    chosen: dict[str, Any] = {
        "decay": decay,
        "basal": choose("basal", level * decay),
        "michaelis": choose("michaelis", between(1, 4)),
        "transient": choose("transient", level * rng.uniform(-0.5, 1, genes)),
        "delay": choose("delay", pd.Series(0.0, index)),
        "protein_decay": float(given.get("protein_decay", np.log(2) / (span / 8))),
        "mrna_level": float(given.get("mrna_level", 0)),
    }
    # A cascade's protein settles at its mRNA divided by the protein's decay rate.
    typical = level * decay * motif.gain * (chosen["protein_decay"] if "protein_decay" in names else 1)
    if tf_shape:
        by_tf = pd.DataFrame({f"TF{tf + 1}": typical * between(0.7, 1.5) for tf in range(tf_shape[0])})
        if "sensitivity" in given:
            by_tf[:] = np.asarray(given["sensitivity"], float)
        chosen["sensitivity"] = by_tf
    else:
        chosen["sensitivity"] = choose("sensitivity", typical * between(0.7, 1.5))
    return {name: chosen[name] for name in names}


def by_gene(name: str, value: Any, default: pd.Series) -> pd.Series:
    """One value for all genes, a sequence in their order, or values by name that replace some defaults."""
    if isinstance(value, Mapping | pd.Series):
        known_names("gene", dict(value), default.index)
        return pd.Series(value, dtype=float).reindex(default.index).fillna(default)
    size, genes = np.size(value), len(default)
    if size not in (1, genes):
        raise InputError(f"`{name}` has {size} values. Give one, or one for each of {genes} genes.")
    return pd.Series(np.resize(np.asarray(value, float), genes), default.index)
