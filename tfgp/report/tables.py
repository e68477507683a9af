"""The report's tables, with every cell as the text that is shown."""

import numpy as np
import pandas as pd

from tfgp.analysis import features
from tfgp.results.posterior import Posterior

_STATUS = {"bound": "on a bound", "ridge": "on a ridge"}


def peak_table(fit: Posterior) -> pd.DataFrame:
    peaks = features.extremes(fit.curves, None, highest=True)
    return _with_intervals(peaks, {"time": _timed("Time of the peak", fit), "height": "Height"})


def timing_table(fit: Posterior) -> pd.DataFrame:
    headers = {name: _timed(name.capitalize(), fit) for name in ("onset", "peak", "end", "duration")}
    return _with_intervals(features.timing(fit.curves, None), headers)


def condition_table(fit: Posterior) -> pd.DataFrame | None:
    """Each condition against the first that has a curve."""
    first, *others = fit.design.curves["condition"].unique()
    parts = []
    for other in others:
        higher = (
            features.difference(fit.curves, other, first, None)
            .groupby("tf", sort=False)["probability"]
            .first()
        )
        table = _with_intervals(
            features.lag(fit.curves, first, other, None), {"lag": _timed("Lag of its onset", fit)}
        )
        table.insert(0, "Condition", f"{other} against {first}")
        parts.append(table.assign(**{"Probability of a higher mean": [f"{p:.2f}" for p in higher]}))
    return pd.concat(parts) if parts else None


def _with_intervals(rows: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    labels = [name for name in ("tf", "condition", "replicate") if name in rows and rows[name].nunique() > 1]
    table = rows[labels].rename(columns=str.capitalize).rename(columns={"Tf": "TF"})
    for name, header in headers.items():
        table[header] = [
            interval_text(*band) for band in rows[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
        ]
    return table


def target_table(fit: Posterior, summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each link from a TF to a target, the largest effect first."""
    design, links = fit.design, summary[summary["parameter"] == "sensitivity"]
    half_lives = _estimates(summary[summary["parameter"] == "half_life"])
    table = pd.DataFrame({"Gene": links["gene"].to_numpy()})
    if len(design.tfs) > 1:
        table["TF"] = [design.tfs[tf] for tf in design.link_tf]
    table["Effect"] = [f"{effect:+.2f}" for effect in links["effect"]]
    if fit.method != "ml":
        table["Probability of responding"] = [f"{p:.2f}" for p in links["p_responds"]]
    table[_timed("mRNA half-life", fit)] = [half_lives[gene] for gene in design.link_gene]
    if delays := _estimates(summary[summary["parameter"] == "delay"]):
        table[_timed("Delay", fit)] = [delays[gene] for gene in design.link_gene]
    return table.iloc[np.argsort(-links["effect"].abs().to_numpy(), kind="stable")]


def parameter_table(rows: pd.DataFrame) -> pd.DataFrame:
    columns = {"Parameter": rows.index, "Estimate": _estimates(rows), "Unit": rows["unit"].to_numpy()}
    return pd.DataFrame(columns)


def _estimates(rows: pd.DataFrame) -> list[str]:
    return [
        f"{_number(median)} ({_STATUS.get(status, status)})"
        if status
        else interval_text(median, lower, upper)
        for median, lower, upper, status in rows[["median", "lower", "upper", "status"]].to_numpy()
    ]


def interval_text(middle: float, lower: float, upper: float) -> str:
    if np.isnan(middle):
        return "not shown"
    to = "or later" if np.isnan(upper) else f"to {_number(upper)}"
    return _number(middle) + ("" if np.isnan(lower) else f" ({_number(lower)} {to})")


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _timed(header: str, fit: Posterior) -> str:
    unit = fit.design.data.time_unit
    return f"{header} ({unit})" if unit else header
