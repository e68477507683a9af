"""Write reports/approximations.md: how far each fast method is from NUTS, for each motif on its real data."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from validation import SMAD_TARGETS

import tfgp
from tfgp import datasets
from tfgp.analysis.comparison import GRADES

SEED = 1
HEADER = """| method | seconds | verdict | activity | Pareto k | LOO difference | parameters: worst shift; SD ratio \
| activity: worst shift; SD ratio | least mass in the band |
|---|---|---|---|---|---|---|---|---|"""
INTRODUCTION = """# How good are the approximations?

Each fast method is set against NUTS on real data with `tfgp.compare`, first for the default model and then with
`paper=True`. [docs/results.md](../docs/results.md) defines the measures and the verdicts, and
[docs/choosing.md](../docs/choosing.md) says which method to use. `python reports/approximations.py` writes this page.

Times are processor seconds. The verdict is that of the worst row, of parameters or activity, and is "none" if NUTS
has not converged. "Curve alone" holds the parameters at the ML estimate, so that NUTS samples only the latent curve.

Data: p53, Barenco et al. 2006; LexA, Khanin et al. 2006; Mef2, Tomancak et al. 2002; Smad, Lucarelli et al. 2018;
NF-κB, Sen et al. 2020.
"""


def timed(model: tfgp.Linear, method: str) -> tuple[tfgp.Fit, float]:
    started = time.process_time()
    return model.fit(method, SEED, progress=False), time.process_time() - started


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
        max(table.loc[curve, "grade"], key=GRADES.index),
        k,
        "-" if comparison.loo_difference is None else f"{comparison.loo_difference:+.1f}",
        extremes(table[~curve]),
        extremes(table[curve]),
    ]
    return f"| {' | '.join(cells)} | {table.loc[curve, 'mass'].min():.2f} |"


def section(title: str, model: tfgp.Linear) -> str:
    paper = model.settings.paper
    methods = ("ml", "map-laplace", "variational") if paper else ("laplace", "map-laplace")
    model.fit("map-laplace", SEED, progress=False, draws=10, starts=1)  # compile
    (nuts, seconds), fits = timed(model, "nuts"), {method: timed(model, method) for method in methods}
    lines = [
        f"\n## {title}{', paper=True' * paper}\n\nNUTS takes {seconds:.1f} s.\n",
        HEADER,
        *(line(method, *result, nuts) for method, result in fits.items()),
    ]
    if paper and not model.spec.conjugate:
        held = model.with_settings(fixed=fits["ml"][0].params)
        lines.append(line("map-laplace, curve alone", *timed(held, "map-laplace"), timed(held, "nuts")[0]))
    print(*lines, sep="\n", flush=True)
    return "\n".join(lines) + "\n"


def main() -> None:
    warnings.simplefilter("ignore", tfgp.FitWarning)
    p53, lexa, smad = datasets.p53(), datasets.lexa(), datasets.smad().select(conditions="TGFb")
    sections = [
        section("Linear, p53", tfgp.Linear(p53)),
        section("Linear, Smad", tfgp.Linear(smad, SMAD_TARGETS)),
        section("Linear, NF-κB", tfgp.Linear(datasets.nfkb(), datasets.network("mouse"), tf="Rela")),
        section("Michaelis-Menten, p53", tfgp.MichaelisMenten(p53)),
        section("Repression, LexA", tfgp.Repression(lexa)),
        section("Linear, p53", tfgp.Linear(p53, paper=True)),
        section("Michaelis-Menten, p53", tfgp.MichaelisMenten(p53, paper=True)),
        section("Repression, LexA", tfgp.Repression(lexa, paper=True)),
        section("Cascade, Mef2", tfgp.Cascade(datasets.mef2(), tf="Mef2", paper=True)),
    ]
    Path(__file__).with_suffix(".md").write_text(INTRODUCTION + "".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()
