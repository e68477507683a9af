"""Write reports/validation.md and its pictures: the default model against TFs that were measured directly.

python reports/validation.py        # about a quarter of an hour
"""

import warnings
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import tfgp
from tfgp import datasets

FOLDER, SEEDS = Path(__file__).parent, (91, 92, 93)
SMAD_TARGETS = ["Dnmt3a", "Jun", "Klf10", "Ski", "Skil", "Smad7", "Sox4"]
P53_SETS = [
    "CDKN1A SESN1 DDB2 TP53I3 FAS RRM2B PLK3 TRIAP1",
    "MDM2 PPM1D XPC GADD45A TIGAR AEN FDXR SERTAD1",
    "BTG2 TP53INP1 BBC3 TNFRSF10B POLH CCNG1 RPS27L PHLDA3",
    "GDF15 SESN2 ZMAT3 DRAM1 BAX TRAF4 FBXO22 PLK2",
]
CLOCK = {  # the model, the targets, and the hour at which the TF peaks in the nucleus (Wang et al. 2017)
    "BMAL1": (tfgp.Linear, ["Dbp", "Nr1d1", "Nr1d2", "Per3", "Tef"], 5.7),
    "REV-ERBα": (tfgp.Repression, ["Arntl", "Npas2", "Clock", "Nfil3"], 8.5),
}

PAGE = """# Against TFs that were measured directly

`python reports/validation.py` writes this page. Fits are by NUTS with default settings, except those of `paper=True`.
The default model was chosen with NF-κB, Smad and MCF-7 in view, so on new experiments expect somewhat less
than these figures.

## NF-κB and Smad

Rela's {rela} DoRothEA targets in mouse fibroblasts, against nuclear NF-κB by EMSA (Sen et al. 2020);
and seven genes that rise under TGF-β, against phosphorylated Smad2 and Smad3 (Lucarelli et al. 2018).
The fits never see the measurements.

![The measured TF over the default band, the band of paper=True, and the mean fold change](validation.png)

Both curves are set to zero at the start and given one RMS at the measured times. Scores are means over conditions.

| score | meaning |
|---|---|
| r | the correlation of the median with the measurements |
| rise | the error, in hours, of the time at which half the maximum is first reached |
| covered | the share of measurements after the start that come within a tenth of their series' maximum of the band |
| width | the band's mean width there, over that maximum |

{scores}

Under LPS the targets' mRNA falls while the EMSA is still high, and the band is too low there.

## With more evidence

The EMSA of TNF and LPS as `measured`, with that of IL-1 withheld; and chromatin RNA as `nascent`.

{evidence}

`predict` under IL-1's EMSA, brought to the fit's scale, against IL-1's mRNA. r is that of the logarithms of each gene's
mean over replicates, and covered is the share of those means inside the band.

{predictions}

## p53 under irradiation, from four disjoint sets of targets

Each set has eight known direct targets in MCF-7 cells (Hafner et al. 2017). The sets are model-chosen.

{p53}

## The liver clock

Mouse liver over one day (GEO GSE108688), with `period=24`. The TFs were measured in other mice (Wang et al. 2017), and
laboratories differ by 2 to 3 h.

{liver}

![The four p53 bands, and the two clock TFs with their measured peaks](validation_more.png)
"""


def markdown(rows: list[dict]) -> str:
    table = (
        pd.DataFrame(rows).map(lambda x: f"{x:.2f}" if isinstance(x, float) else str(x)).replace("nan", "")
    )
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    )


def sampler(fit: tfgp.Fit) -> dict:
    state = fit.convergence
    if state is None:
        return {}
    return {"R-hat": f"{state.rhat:.3f}", "ESS": round(state.ess), "divergences": state.divergences}


def interval(row: pd.Series, name: str) -> str:
    return f"{row[name]:.2f} ({row[f'{name}_lower']:.2f} to {row[f'{name}_upper']:.2f})"


def aligned(band: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """The band at the measured times, and the measurements on its scale."""
    table = pd.DataFrame({"time": series["time"].to_numpy()})
    for name in band.columns.intersection(["median", "lower", "upper"]):
        table[name] = np.interp(table["time"], band["time"], band[name]) - band["median"].iloc[0]
    change = series["value"].to_numpy() - series["value"].iloc[0]
    return table.assign(measured=change * np.linalg.norm(table["median"]) / np.linalg.norm(change))


def half_rise(times: pd.Series, curve: pd.Series) -> float:
    fine = np.linspace(times.min(), times.max(), 4001)
    change = np.interp(fine, times, curve - curve.iloc[0])
    return fine[np.argmax(change >= change.max() / 2)]


def scores(bands: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each condition."""
    rows = {}
    for condition, series in measured.groupby("condition", sort=False):
        band = bands[(bands["condition"] == condition) & (bands["time"] <= series["time"].max())]
        table = aligned(band, series)
        late = half_rise(band["time"], band["median"]) - half_rise(table["time"], table["measured"])
        rows[condition] = {"r": table["median"].corr(table["measured"]), "rise": abs(late)}
        if "lower" in table:
            top, after = table["measured"].abs().max(), table[1:]
            inside = after["measured"].between(after["lower"] - top / 10, after["upper"] + top / 10)
            rows[condition] |= {
                "covered": inside.mean(),
                "width": (after["upper"] - after["lower"]).mean() / top,
            }
    return pd.DataFrame(rows).T


def fold_change(data: tfgp.TimeCourse) -> pd.DataFrame:
    """The targets' mean log fold change, which is what a per-sample score follows."""
    levels = data.to_frame().groupby(["condition", "gene", "time"])["value"].mean()
    change = np.log2((levels + 0.01) / (levels.groupby(["condition", "gene"]).transform("first") + 0.01))
    return change.groupby(["condition", "time"]).mean().rename("median").reset_index()


def draw(ax: Axes, fit: tfgp.Fit, paper: tfgp.Fit, series: pd.DataFrame) -> None:
    condition = series["condition"].iloc[0]
    paper.plot_activity(ax, condition, color="0.55", label="paper=True")
    fit.plot_activity(ax, condition, color="#0072B2", label="default")
    points = aligned(fit.activity().query("condition == @condition"), series)
    plain = fold_change(fit.model.data).query("condition == @condition")
    top = points["measured"].max()
    ax.plot(
        plain["time"],
        plain["median"] / plain["median"].max() * top,
        ":",
        color="#009E73",
        label="mean fold change",
    )
    ax.plot(points["time"], points["measured"], "o", color="#D55E00", label="measured TF")
    ax.set(title=f"{fit.model.tfs[0]} under {condition}", ylim=(-0.5 * top, 1.9 * top))
    ax.get_legend().remove()


def blind_tests(models: dict[str, tuple]) -> tuple[str, dict[str, tfgp.Fit]]:
    figure, axes = plt.subplots(1, 4, figsize=(13, 3.5), layout="constrained")
    rows, first, free_axes = [], {}, iter(axes)
    for name, (model, measured) in models.items():
        fits = [model.fit(seed=seed) for seed in SEEDS]
        paper, first[name] = (
            model.with_settings(paper=True, kernel="se").fit("laplace", SEEDS[0], draws=300),
            fits[0],
        )
        for label, fit in [
            *((f"default, seed {fit.seed}", fit) for fit in fits),
            ("paper=True, by Laplace", paper),
        ]:
            rows.append(
                {"data": name, "model": label, **scores(fit.activity(), measured).mean(), **sampler(fit)}
            )
        rows.append(
            {"data": name, "model": "mean fold change", **scores(fold_change(model.data), measured).mean()}
        )
        for _, series in measured.groupby("condition", sort=False):
            draw(next(free_axes), fits[0], paper, series)
    handles, labels = axes[0].get_legend_handles_labels()
    bands = [plt.Line2D([], [], color=colour) for colour in ("#0072B2", "0.55")]
    figure.legend(
        bands + handles,
        ["tfgp, 95% band", "paper=True", *labels],
        loc="outside upper center",
        ncols=4,
        frameon=False,
    )
    figure.savefig(FOLDER / "validation.png", dpi=110)
    return markdown(
        [{key: str(x) if key in ("ESS", "divergences") else x for key, x in row.items()} for row in rows]
    ), first


def more_evidence(alone: tfgp.Fit, emsa: pd.DataFrame) -> dict[str, str]:
    model, given = alone.model, emsa[emsa["condition"] != "IL1"]
    nascent = datasets.nfkb_nascent().select(genes=model.targets)
    fits = {
        "mRNA alone": alone,
        "with the EMSA": model.with_settings(measured=given).fit(seed=SEEDS[0]),
        "with chromatin RNA": model.with_settings(nascent=nascent).fit(seed=SEEDS[0]),
    }
    rows = [
        {"fit": name}
        | {f"r, {condition}": r for condition, r in scores(fit.activity(), emsa)["r"].items()}
        | {"covered": scores(fit.activity(), emsa)["covered"].mean()}
        | {"peak under TNF (h)": interval(fit.peaks().set_index("condition").loc["TNF"], "time")}
        | {"median delay (h)": fit.params["delay"].median(), **sampler(fit)}
        for name, fit in fits.items()
    ]
    others = model.data.select(conditions=["LPS", "TNF"])
    unseen = tfgp.Linear(others, model.targets, tf="Rela", measured=given).fit(seed=SEEDS[0])
    observed = (
        model.data.to_frame()
        .query("condition == 'IL1'")
        .groupby(["gene", "time"], as_index=False)["value"]
        .mean()
    )
    predictions = []
    for name, fit in {"saw IL-1's mRNA": fits["with the EMSA"], "never saw IL-1": unseen}.items():
        baseline, scale = (fit.params[f"measured_{part}"].item() for part in ("baseline", "scale"))
        activity = emsa.query("condition == 'IL1'").assign(
            value=lambda x, b=baseline, s=scale: (x["value"] - b) / s
        )
        both = fit.predict(activity, observed["time"]).merge(observed)
        floor = both.groupby("gene")["value"].transform("mean") / 10
        by_gene = np.log(both["median"] + floor).groupby(both["gene"]).corr(np.log(both["value"] + floor))
        covered = both["value"].between(both["lower"], both["upper"]).mean()
        predictions.append(
            {
                "fit": name,
                "median r": by_gene.median(),
                "lower quartile": by_gene.quantile(0.25),
                "covered": covered,
            }
        )
    return {"evidence": markdown(rows), "predictions": markdown(predictions)}


def p53_sets(ax: Axes) -> str:
    data, times, rows = datasets.mcf7().select(conditions="IR"), np.linspace(0, 12, 49)[1:], []
    for seed in SEEDS:
        fits = [tfgp.Linear(data, genes.split(), tf="p53").fit(seed=seed) for genes in P53_SETS]
        lower, upper = (np.array([fit.activity(times)[end] for fit in fits]) for end in ("lower", "upper"))
        pairs = [
            np.mean((lower[a] <= upper[b]) & (lower[b] <= upper[a])) for a, b in combinations(range(4), 2)
        ]
        states = [fit.convergence for fit in fits]
        rows.append(
            {
                "seed": seed,
                "all four overlap": np.mean(lower.max(axis=0) <= upper.min(axis=0)),
                "the worst pair overlaps": min(pairs),
                "mean width (RMS)": np.mean(upper - lower),
                "first peaks (h)": ", ".join(f"{fit.peaks((0, 5))['time'].item():.1f}" for fit in fits),
                "R-hat": f"{max(state.rhat for state in states):.3f}",
                "ESS": round(min(state.ess for state in states)),
                "divergences": max(state.divergences for state in states),
            }
        )
    for number, fit in enumerate(fits):
        fit.plot_activity(ax, color=f"C{number}", label=f"set {number + 1}")
    return markdown(rows)


def liver(axes: list[Axes]) -> str:
    data, rows = datasets.liver(), []
    for ax, (name, (motif, targets, hour)) in zip(axes, CLOCK.items(), strict=True):
        fit = motif(data, targets, tf=name, period=24).fit(seed=SEEDS[0])
        fit.plot_activity(ax, log=fit.has_positive_activity).axvline(hour, color="0.3", ls=":")
        for _, row in fit.peaks().iterrows():
            rows.append(
                {
                    "TF": name,
                    "diet": row["condition"],
                    "peak (h)": interval(row, "time"),
                    "measured": hour,
                    **sampler(fit),
                }
            )
    return markdown(rows)


def main() -> None:
    warnings.simplefilter("ignore", tfgp.FitWarning)
    nfkb, emsa = tfgp.Linear(datasets.nfkb(), datasets.network("mouse"), tf="Rela"), datasets.nfkb_measured()
    smad = tfgp.Linear(datasets.smad().select(conditions="TGFb"), SMAD_TARGETS, tf="Smad")
    table, fits = blind_tests({"NF-κB": (nfkb, emsa), "Smad": (smad, datasets.smad_measured())})
    print(table, flush=True)
    figure, axes = plt.subplots(1, 3, figsize=(13, 3.5), layout="constrained")
    parts = {"p53": p53_sets(axes[0]), "liver": liver(list(axes[1:]))}
    figure.savefig(FOLDER / "validation_more.png", dpi=110)
    print(*parts.values(), sep="\n", flush=True)
    page = PAGE.format(rela=len(nfkb.targets), scores=table, **parts, **more_evidence(fits["NF-κB"], emsa))
    (FOLDER / "validation.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
