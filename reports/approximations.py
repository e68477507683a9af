"""Write reports/approximations.md: how far each fast method is from NUTS, for each motif on its real data."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tfgp
from tfgp import datasets

SEED = 1
INTRODUCTION = """# How good are the approximations?

Each motif is fitted to its real data with `paper=True` and otherwise default settings, and each fast
method is set against NUTS with
`tfgp.compare`. [docs/results.md](../docs/results.md) defines the measures and the verdicts, and
[docs/choosing.md](../docs/choosing.md) says which method to use. `python reports/approximations.py` writes this page.

Times are seconds on two cores, after compiling. "Curve alone" is the paper's own approximation: the parameters are
held at the ML estimate, and NUTS samples only the latent curve.

Data: p53, Barenco et al. 2006; LexA, Khanin et al. 2006; Mef2, Tomancak et al. 2002.
"""


def timed(model: tfgp.Linear, method: str) -> tuple[tfgp.Fit, float]:
    started = time.perf_counter()
    return model.fit(method, SEED, progress=False), time.perf_counter() - started


def extremes(rows: pd.DataFrame) -> str:
    if rows.empty:
        return "-"
    shift = rows.loc[rows["shift"].abs().idxmax()]
    ratio = rows.loc[np.log(rows["sd_ratio"]).abs().idxmax()]

    def where(row: pd.Series) -> str:
        return " ".join(str(part) for part in (row["name"], row["label"]) if part not in ("", "activity"))

    return f"{shift['shift']:+.2f} ({where(shift)}); {ratio['sd_ratio']:.2f} ({where(ratio)})"


def line(label: str, fit: tfgp.Fit, seconds: float, nuts: tfgp.Fit) -> str:
    comparison = tfgp.compare(fit, nuts)
    table, k = comparison.table, "-" if fit.pareto_k is None else f"{fit.pareto_k:.2f}"
    curve = table["name"] == "activity"
    cells = [
        label,
        f"{seconds:.2f}",
        comparison.verdict or "none",
        k,
        extremes(table[~curve]),
        extremes(table[curve]),
    ]
    return f"| {' | '.join(cells)} | {table.loc[curve, 'mass'].min():.2f} |"


def section(title: str, motif: type, data: tfgp.TimeCourse, **settings: str) -> str:
    model = motif(data, paper=True, **settings)
    for method, quick in [("variational", {"stages": 1}), ("ml", {})]:
        model.fit(method, SEED, progress=False, draws=10, starts=1, **quick)  # compile
    fits = {method: timed(model, method) for method in ("nuts", "ml", "laplace", "variational")}
    nuts, seconds = fits.pop("nuts")
    lines = [
        f"\n## {title}\n\nNUTS takes {seconds:.1f} s.\n",
        "| method | seconds | verdict | Pareto k | parameters: worst shift; SD ratio | activity: worst shift; SD ratio "
        "| least mass in the band |",
        "|---|---|---|---|---|---|---|",
        *(line(method, *result, nuts) for method, result in fits.items()),
    ]
    if not model.spec.conjugate:
        held = motif(data, paper=True, fixed=fits["ml"][0].params, **settings)
        lines.append(line("MAP-Laplace, curve alone", *timed(held, "laplace"), timed(held, "nuts")[0]))
    print(*lines, sep="\n", flush=True)
    return "\n".join(lines) + "\n"


def main() -> None:
    warnings.simplefilter("ignore", tfgp.FitWarning)
    sections = [
        section("Linear, p53", tfgp.Linear, datasets.p53()),
        section("Michaelis-Menten, p53", tfgp.MichaelisMenten, datasets.p53()),
        section("Repression, LexA", tfgp.Repression, datasets.lexa()),
        section("Cascade, Mef2", tfgp.Cascade, datasets.mef2(), tf="Mef2"),
    ]
    Path(__file__).with_suffix(".md").write_text(INTRODUCTION + "".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
