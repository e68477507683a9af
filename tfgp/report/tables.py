"""The report's tables, with every cell as the text that is shown."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from tfgp.fit import Fit

_STATUS = {"bound": "on a bound", "ridge": "on a ridge"}


def peak_table(fit: "Fit") -> pd.DataFrame:
    peaks = fit.peaks()
    labels = [name for name in ("condition", "replicate") if name in peaks and peaks[name].nunique() > 1]
    table = peaks[["tf", *labels]].rename(columns=str.capitalize).rename(columns={"Tf": "TF"})
    for name, header in [("time", _timed("Time of the peak", fit)), ("height", "Height")]:
        bands = peaks[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        table[header] = [_interval(*band) for band in bands]
    return table


def target_table(fit: "Fit", summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each link from a TF to a target, the largest effect first."""
    design, links = fit.model.problem.design, summary[summary["parameter"] == "sensitivity"]
    half_lives = _estimates(summary[summary["parameter"] == "half_life"])
    table = pd.DataFrame({"Gene": links["gene"].to_numpy()})
    if len(design.tfs) > 1:
        table["TF"] = [design.tfs[tf] for tf in design.link_tf]
    table["Effect"] = [f"{effect:+.2f}" for effect in links["effect"]]
    if fit.method != "ml":
        table["Probability of responding"] = [f"{p:.2f}" for p in links["p_responds"]]
    table[_timed("mRNA half-life", fit)] = [half_lives[gene] for gene in design.link_gene]
    return table.iloc[np.argsort(-links["effect"].abs().to_numpy(), kind="stable")]


def parameter_table(summary: pd.DataFrame) -> pd.DataFrame:
    rows = summary[summary["parameter"] != "offset"]
    columns = {"Parameter": rows.index, "Estimate": _estimates(rows), "Unit": rows["unit"].to_numpy()}
    return pd.DataFrame(columns)


def _estimates(rows: pd.DataFrame) -> list[str]:
    return [
        f"{_number(median)} ({_STATUS.get(status, status)})" if status else _interval(median, lower, upper)
        for median, lower, upper, status in rows[["median", "lower", "upper", "status"]].to_numpy()
    ]


def _interval(middle: float, lower: float, upper: float) -> str:
    return _number(middle) + ("" if np.isnan(lower) else f" ({_number(lower)} to {_number(upper)})")


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _timed(header: str, fit: "Fit") -> str:
    unit = fit.model.data.time_unit
    return f"{header} ({unit})" if unit else header
