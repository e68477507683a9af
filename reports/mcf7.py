"""Write reports/mcf7.md and its picture from a saved fit of TP53's targets in MCF-7 cells.

python reports/mcf7.py p53/fit.nc
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import spearmanr

import tfgp

PAGE = """# p53 in irradiated MCF-7 cells

RNA-seq by Hafner et al. 2017, with TP53's {targets} expressed targets in DoRothEA (levels A to C; Garcia-Alonso et
al. 2019), fitted by the command below. `python reports/mcf7.py p53/fit.nc` then writes this page.

    tfgp fit mcf7_counts.csv.gz --samples mcf7_samples.csv --network dorothea --tf TP53 \\
        --method {method} --seed {seed} --out p53/

![Activity by condition, and fitted against measured half-lives](mcf7.png)

| what | found |
|---|---|
| first maximum under IR | {first} |
| trough under IR | {trough:.1f} h |
| second maximum under IR | {second} |
| with Nutlin at 1 h, where there is no sample | {nutlin[median]:.2f} ({nutlin[lower]:.2f} to {nutlin[upper]:.2f}) |
| mean activity from 3 h on | {means} |
| the targets' median delay | {delay:.1f} h |
| targets that respond (probability above 0.95) | {responding} |
| fitted against measured half-lives | Spearman correlation {rho:.2f} over {compared} responding targets (p = {p:.1g}) |
| fitted over measured half-life | median {ratio:.2f} |

The fit was not given the measured half-lives (GEO GSE49831), whose two replicates correlate 0.71 with each other.
"""


def main(path: str) -> None:
    fit = tfgp.load(path)
    summary, activity = fit.summary(), fit.activity()
    responding = summary.query("p_responds > 0.95")["gene"]
    fitted = summary.query("parameter == 'half_life'").set_index("gene")["median"][responding]
    fitted, measured = fitted.align(tfgp.datasets.mcf7_half_lives().dropna(), join="inner")
    rho, p = spearmanr(fitted, measured)

    def peak(window: tuple[float, float]) -> str:
        row = fit.peaks(window).query("condition == 'IR'").iloc[0]
        return f"{row['time']:.1f} h ({row['time_lower']:.1f} to {row['time_upper']:.1f})"

    middle = activity.query("condition == 'IR' and 2.5 < time < 7").set_index("time")["median"]
    means = activity.query("time >= 3").groupby("condition")["median"].mean().sort_values(ascending=False)
    page = PAGE.format(
        targets=len(fit.model.targets),
        seed=fit.seed,
        method=fit.method,
        delay=fit.params["delay"].median(),
        nutlin=fit.activity([1]).set_index("condition").loc["IR_Nutlin"],
        first=peak((0, 4)),
        trough=middle.idxmin(),
        second=peak((4.5, 9.5)),
        means=", ".join(f"{name} {level:.2f}" for name, level in means.items()),
        responding=len(responding),
        rho=rho,
        p=p,
        compared=len(fitted),
        ratio=np.median(fitted / measured),
    )
    Path(__file__).with_suffix(".md").write_text(page, encoding="utf-8")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), width_ratios=[3, 2], layout="constrained")
    fit.plot_activity(ax=left)
    right.loglog(measured, fitted, "o", markersize=4, color="#0072B2")
    right.axline((1, 1), (10, 10), color="grey", linewidth=1)
    right.set(xlabel="Measured half-life (h)", ylabel="Fitted half-life (h)")
    left.set_xlabel("Time (h)")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)


if __name__ == "__main__":
    main(sys.argv[1])
