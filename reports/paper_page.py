"""The text of paper.md. Every value of ours comes from the fits."""

from collections.abc import Iterable

import numpy as np
import paper_setups as paper

import tfgp

PUBLISHED = paper.PUBLISHED


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    names = list(header)
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def curves(fit: tfgp.Fit, figure: str) -> str:
    read, ours = paper.read_curve(figure), paper.at_read_times(fit, figure)
    rows = [["paper, model-read", *read["mean"]], ["tfgp", *(f"{value:.2f}" for value in ours)]]
    return table([f"time ({fit.model.data.time_unit})", *read["time"]], rows)


def named(fit: tfgp.Fit) -> str:
    return ", ".join(f"`{name}`" for name in paper.unbounded(fit).index)


def page(fits: dict[str, tfgp.Fit]) -> str:
    parts = [overview(fits), figure1(fits["1"]), figure2(fits), figure3(fits), figure4(fits["4"]), CREDIT]
    return "\n\n".join(parts) + "\n"


def overview(fits: dict[str, tfgp.Fit]) -> str:
    verdicts = {
        "1": ("p53, linear", "the printed values; the curve is lower than the paper's"),
        "2a": ("p53, linear", "the curve, and its band below zero"),
        "2b": ("p53, Michaelis-Menten", "the shape, and its band above zero"),
        "3": ("LexA, repression", "the rise only: neither its size nor the dip"),
        "4": ("Mef2, cascade", "the shape, and tigre's likelihood"),
    }
    rows = []
    for figure, (what, verdict) in verdicts.items():
        fit = fits.get(figure, fits["1"])
        rows.append(
            [figure, what, f"{fit.log_likelihood:.4f}", f"{paper.correlation(fit, figure):.3f}", verdict]
        )
    return f"""# The paper's figures, reproduced

These are Figures 1 to 4 of Gao, Honkela, Rattray and Lawrence (2008), Bioinformatics 24(16):i70-i75, fitted by
maximum marginal likelihood as there. `make figures` writes this page and its pictures.
[paper_setups.py](paper_setups.py) holds the models, and [published.json](published.json) the published values.

{table(["figure", "model", "log likelihood", "correlation with the paper's curve", "what comes back"], rows)}

The paper's curves are model-read from its printed plots, to about 5% of each curve's range. Figures 1 and 2a have a
fixed scale. The others are compared by shape; a legend gives any factor applied to the paper's curve."""


def figure1(fit: tfgp.Fit) -> str:
    values = paper.figure1_values(fit)
    rows = values.assign(difference=values["difference"].map("{:+.2%}".format)).to_numpy()
    peaks = fit.activity([4])["median"]
    return f"""## Figure 1: p53, linear

![p53 activity and kinetic parameters](figure1.png)

The log likelihood is {fit.log_likelihood:.4f}; an independent fit by quadrature gives
{PUBLISHED["p53_figure1_refit"]["log_likelihood"]:.4f}. The {len(values)} free values that the paper prints agree within
{values["difference"].abs().max():.2%}. CDKN1A's decay and sensitivity are fixed. As in the paper, basal rates are
relative to their mean and sensitivities to CDKN1A's, after undoing each gene's scaling.

{table(values.columns, rows)}

**The curve differs.** Ours peaks at the same time, but lies below the paper's by more than the error of reading it:

{curves(fit, "1")}

At 4 h our three replicates reach {", ".join(f"{peak:.2f}" for peak in peaks)}. The third matches Figure 2a, and none
matches Figure 1 throughout. The parameters agree, so the fit itself is unlikely to be the cause, which is unknown."""


def figure2(fits: dict[str, tfgp.Fit]) -> str:
    linear, saturating = fits["1"], fits["2b"]
    lowest, positive = (
        paper.shown(fit.activity(), "2a").nsmallest(1, "lower").iloc[0] for fit in (linear, saturating)
    )
    peak = paper.shown(saturating.peaks(), "2b").iloc[0]
    return f"""## Figure 2: a linear response can go negative

![p53 activity in replicate 3, linear](figure2a.png) ![The same, Michaelis-Menten](figure2b.png)

**2a** is replicate 3 of Figure 1's fit. Its 95% band reaches {lowest["lower"]:.2f} at {lowest["time"]:.1f} h.

{curves(linear, "2a")}

**2b** models the log activity, so its band stays above zero: its lowest point is {positive["lower"]:.4f}.
The peak is at {peak["time"]:.1f} h, and the paper's between 4 and 5 h.

{curves(saturating, "2b")}

The heights differ, and only the shape is compared: the activity enters the model as its ratio to each Michaelis
constant, and some of those grow without limit. The MLP kernel's `centre` is a free parameter here, estimated at
{saturating.params["centre"]:.2f} h. The fit names these values as not estimates: {named(saturating)}."""


def figure3(fits: dict[str, tfgp.Fit]) -> str:
    read = paper.read_curve("3")

    def shape(curve: np.ndarray) -> list[str]:
        dip, rise = 1 - curve.min() / curve[0], curve[-1] / curve[0]
        correlation = np.corrcoef(curve, read["mean"])[0, 1]
        return [
            f"{correlation:.3f}",
            f"{dip:.0%}" if dip > 0 else "none",
            f"{rise:,.{int(rise < 10)}f}-fold",
        ]

    labels = {
        "3": "the paper's set-up",
        "3 from printed": "the same, started from the printed values of five genes",
        "3 held": "the same, with those values held fixed",
    }
    rows = [["paper, model-read", "", *shape(read["mean"].to_numpy())]]
    for key, label in labels.items():
        rows.append([label, f"{fits[key].log_likelihood:.2f}", *shape(paper.at_read_times(fits[key], "3"))])
    printed, ours = paper.printed_lexa(), fits["3 from printed"].params
    values = [
        [gene, *(f"{printed[name][gene]:.3g} / {ours[name][gene]:.3g}" for name in printed)]
        for gene in printed["decay"]
    ]
    default = fits["3 default"].activity(read["time"])
    band = [[name, *(f"{value:.2g}" for value in default[name])] for name in ("median", "lower", "upper")]
    return f"""## Figure 3: LexA, repression

![LexA activity under three set-ups, and three targets](figure3.png)

**This figure is not reproduced.** The correlations are high, but a straight line scores
{np.corrcoef(read["time"], read["mean"])[0, 1]:.3f} too. The paper's shallow dip and small rise do not come back, even
when the optimiser starts from the printed values. Holding those values gives a rise much nearer the paper's, with
no dip and a much lower likelihood.

{table(["fit", "log likelihood", "correlation", "dip below the start", "rise from 0 to 60 min"], rows)}

The paper estimates a noise for each gene, which makes six parameters for a gene's six measurements. That likelihood
has no maximum, so the printed values cannot be one. Our set-up shares one relative noise between
genes, and estimates the kernel's `centre`.
The data still leave {len(paper.unbounded(fits["3"]))} of its values on a ridge or a bound.
The printed values / ours, started from them:

{table(["gene", *printed], values)}

The paper's set-up gives each gene a free transient, which can absorb the early response to UV.
Without `initial="free"`, tfgp starts the cells at rest. LexA then falls within minutes, as it is known to,
and its median partly recovers. The band is wide, and the depth of the fall depends on the prior.
Its swings between the late samples, 20 minutes apart, are not
observed. The activity relative to the start, with its 95% band:

{table(["time (min)", *read["time"]], band)}"""


def figure4(fit: tfgp.Fit) -> str:
    tigre, summary = paper.tigre_mef2(), fit.summary()
    theirs = {name: tigre[name] for name in ("lengthscale", "amplitude", "protein_decay")}
    theirs |= {f"decay[{gene}]": value for gene, value in tigre["decay"].items()}
    rows = [[f"`{name}`", value, *summary.loc[name, ["median", "status"]]] for name, value in theirs.items()]
    mrna, protein = (
        paper.shown(curve, "4").nlargest(1, "median")["time"].item()
        for curve in (fit.expression().query("gene == 'Mef2'"), fit.activity())
    )
    return f"""## Figure 4: Mef2, cascade

![Mef2 mRNA and protein, and two targets](figure4.png)

Mef2's mRNA peaks at {mrna:.1f} h and its protein at {protein:.1f} h. The protein's scale is not compared.

{curves(fit, "4")}

The reference for the values is the R package tigre 1.47.1. At its optimum our log likelihood is
{fit.model.log_marginal_likelihood(tigre):.4f}, and its own is {PUBLISHED["mef2_tigre"]["log_likelihood"]:.4f}. Our fit
reaches {fit.log_likelihood:.4f}, further along ridges on which some decay rates go to zero and others to infinity.
Such rates differ between the two programs and are not estimates; `fit.summary()` marks them:

{table(["parameter (time in hours)", "tigre", "tfgp", "status"], rows)}"""


CREDIT = """## Data

| system | credit |
| --- | --- |
| p53 | microarrays by Barenco et al. (2006), as processed by Gao et al. (2008) |
| LexA | Khanin et al. (2006) |
| Mef2 | microarrays by Tomancak et al. (2002); targets from Sandmann et al. (2006) |"""
