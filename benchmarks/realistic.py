"""Do the default model's intervals hold on experiments that break its assumptions?

python benchmarks/realistic.py [bands] [motifs] [noise] [nascent] [lag] [--count N] [--seed N] [--method NAME]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from calibration import MOTIFS
from joblib import Parallel, delayed

import tfgp
from tfgp.simulation import Curve, burst, pulse, realistic, step, two_pulses

DESIGNS = {
    "4 even": [0, 4, 8, 12],
    "7 even": [0, 2, 4, 6, 8, 10, 12],
    "13 even": list(range(13)),
    "5 log": [0, 0.5, 1.5, 4, 12],
    "8 log": [0, 0.25, 0.5, 1, 2, 4, 8, 24],
}


def shape_for(design: str, seed: int) -> Curve:
    """Curves that a person who chose this design would expect."""
    scale = np.random.default_rng([seed, 1]).uniform(0.8, 1.2)
    if "log" in design:
        return [burst(0.5 * scale), burst(1.5 * scale, 0.5), pulse(5 * scale), burst(0.7 * scale, 0.8)][
            seed % 4
        ]
    return [pulse(12 * scale), burst(3 * scale), two_pulses(12 * scale), step(10 * scale)][seed % 4]


def fitted(model: tfgp.Model, seed: int, method: str = "nuts") -> tfgp.Fit:
    options = {"chains": 2, "draws": 300, "cores": 1, "target_accept": 0.9} if method == "nuts" else {}
    with warnings.catch_warnings(action="ignore", category=tfgp.FitWarning):
        return model.fit(method, seed, starts=1, progress=False, pointwise=False, **options)


def true_timing(activity: np.ndarray, times: np.ndarray) -> dict[str, float]:
    change, top = activity - activity[0], activity.argmax()
    high = change >= change[top] / 2
    onset, falls = times[high.argmax()], ~high[top:]
    end = times[top + falls.argmax()] if falls.any() else np.nan
    return {"onset": onset, "peak": times[top], "duration": end - onset}


def within(truth: float, row: pd.Series, name: str) -> float:
    """NaN if either has no such event. A missing upper end means "or later"."""
    if np.isnan(truth) or np.isnan(row[name]):
        return np.nan
    return float(row[f"{name}_lower"] <= truth and not truth > row[f"{name}_upper"])


def recovery(
    design: str, delayed_by: bool, method: str, seed: int, motif: str = "linear", **options: object
) -> dict:
    """The band is judged as `fit.activity()` shows it, at all of its times after the start."""
    times = np.array(DESIGNS[design], float)
    delays = ((0.1, 0.6) if "log" in design else (0.2, 1.2)) if delayed_by else (0, 0)
    values = ("counts", "normalised", "gaussian")[seed // 4 % 3]
    truth = realistic(
        shape_for(design, seed), times, motif=motif, delays=delays, values=values, seed=seed, **options
    )
    fit = fitted(getattr(tfgp, MOTIFS[motif])(truth.data, tf="TF"), seed, method)
    band, fine = fit.activity().iloc[1:], np.linspace(0, times[-1], 2401)
    unit = np.sqrt(np.mean(truth.activity(times) ** 2)) if motif == "linear" else 1.0
    curve, events = truth.activity(band["time"]) / unit, true_timing(truth.activity(fine), fine)
    if motif == "cascade":  # the model's protein is made from all of the mRNA, the simulator's from its rise
        curve = curve + truth.params["mrna_level"] / truth.params["protein_decay"]
    timing, has_peak = fit.timing().iloc[0], events["peak"] < times[-1]
    return {
        "band": np.mean((band["lower"] <= curve) & (curve <= band["upper"])),
        "peak": within(events["peak"] if has_peak else np.nan, fit.peaks().iloc[0], "time"),
        "onset": within(events["onset"], timing, "onset"),
        "duration": within(events["duration"], timing, "duration"),
        "false end": np.nan if np.isfinite(events["duration"]) else float(np.isfinite(timing["end"])),
        "width": np.mean(band["upper"] - band["lower"]) / np.sqrt(np.mean(curve**2)),
        "r": np.corrcoef(band["median"], curve)[0, 1],
    }


def pure_noise(method: str, seed: int) -> dict:
    design, values = list(DESIGNS)[seed % len(DESIGNS)], ("counts", "normalised", "gaussian")[seed % 3]
    options = {"genes": (5, 10)[seed % 2], "departure": 0, "wrong": 0, "values": values, "seed": seed}
    data = realistic(lambda t: 0 * t, DESIGNS[design], **options).data
    band = fitted(tfgp.Linear(data), seed, method).activity().iloc[1:]
    return {"leaves zero": float(((band["lower"] > 0) | (band["upper"] < 0)).any())}


def with_nascent(seed: int) -> dict:
    times, fine = np.arange(13.0), np.linspace(0, 12, 2401)
    truth = realistic([pulse(12), burst(3), two_pulses(12)][seed % 3], times, delays=(0.5, 2), seed=seed)
    peak, results = fine[truth.activity(fine).argmax()], {}
    for name, nascent in [("mRNA alone", None), ("with nascent", truth.nascent(seed=seed))]:
        row = fitted(tfgp.Linear(truth.data, nascent=nascent), seed).peaks().iloc[0]
        results |= {
            f"{name}: width": row["time_upper"] - row["time_lower"],
            f"{name}: covers": within(peak, row, "time"),
        }
    return results


def lag(seed: int) -> dict:
    design = list(DESIGNS)[1 + seed % 4]
    times, first = np.array(DESIGNS[design], float), shape_for(design, seed // 4)
    slower = np.random.default_rng(seed).uniform(1, 1.8)
    curves, fine = {"a": first, "b": lambda t: first(t / slower)}, np.linspace(0, times[-1], 2401)
    truth = realistic(curves, times, delays=(0.1, 0.6), seed=seed)
    a, b = (true_timing(truth.activity(fine, name), fine)["onset"] for name in curves)
    return {"lag": within(b - a, fitted(tfgp.Linear(truth.data), seed).lag("a", "b").iloc[0], "lag")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["bands", "motifs", "noise", "nascent", "lag"])
    parser.add_argument("--count", type=int, default=24, help="experiments for each row")
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS))
    parser.add_argument("--method", default="nuts")
    parser.add_argument("--seed", type=int, default=5000)
    options = parser.parse_args()
    first_seeds = iter(range(options.seed, 10**6, options.count))

    def run(label: str, task: Callable) -> pd.DataFrame:
        first = next(first_seeds)
        results = pd.DataFrame(Parallel(-1)(delayed(task)(first + i) for i in range(options.count)))
        print(label, results.mean().round(3).to_dict(), flush=True)
        return results

    if "bands" in options.studies:
        rows = [
            run(
                f"{design}, {'with' if late else 'no'} delays",
                partial(recovery, design, late, options.method),
            )
            for design in options.designs
            for late in (False, True)
        ]
        print("all", pd.concat(rows).mean().round(3).to_dict())
    if "motifs" in options.studies:
        saturated = {"params": {"michaelis": np.geomspace(0.5, 2, 10)}}
        for motif, more in [("michaelis_menten", saturated), ("repression", {}), ("cascade", {})]:
            run(
                motif,
                lambda seed, motif=motif, more=more: recovery(
                    ("7 even", "8 log")[seed // 4 % 2], True, options.method, seed, motif, **more
                ),
            )
    if "noise" in options.studies:
        for method in ("nuts", "laplace", "variational", "ml"):
            run(f"pure noise by {method}", partial(pure_noise, method))
    if "nascent" in options.studies:
        run("delays of 0.5 to 2 h", with_nascent)
    if "lag" in options.studies:
        run("two conditions", lag)


if __name__ == "__main__":
    main()
