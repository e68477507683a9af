"""The models behind the figures of Gao et al. (2008), and our fits measured against what the paper prints."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tfgp

PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text(encoding="utf-8"))
SEED = 1
# The replicate that each figure shows.
REPLICATE = {"1": 2, "2a": 3, "2b": 3, "3": 1, "4": 1}

_P21 = {"decay": {"CDKN1A": 0.8}, "sensitivity": {"CDKN1A": 1}}
_MLP = {"kernel": "mlp", "noise_model": "shared"}


def linear(p53: tfgp.TimeCourse) -> tfgp.Linear:
    """Figures 1 and 2a."""
    return tfgp.Linear(p53, paper=True, tf="p53", replicates="separate", fixed=_P21 | {"noise": 0})


def michaelis_menten(p53: tfgp.TimeCourse) -> tfgp.MichaelisMenten:
    """Figure 2b."""
    fixed = _P21 | {"amplitude": 1}
    return tfgp.MichaelisMenten(
        p53,
        paper=True,
        tf="p53",
        replicates="separate",
        fixed=fixed,
        initial="basal",
        latent_start=-5,
        **_MLP,
    )


def repression(lexa: tfgp.TimeCourse, held: dict[str, Any] | None = None) -> tfgp.Repression:
    """Figure 3. `held` fixes more parameters."""
    fixed = {"amplitude": 1} | (held or {})
    return tfgp.Repression(
        lexa, paper=True, tf="LexA", fixed=fixed, initial="free", latent_start=None, **_MLP
    )


def cascade(mef2: tfgp.TimeCourse) -> tfgp.Cascade:
    """Figure 4."""
    return tfgp.Cascade(
        mef2, paper=True, tf="Mef2", replicates="separate", initial="basal", start=0, fixed={"noise": 0}
    )


def printed_lexa() -> dict[str, dict[str, float]]:
    """Figure 3's printed values, as `fixed` takes them."""
    rows = dict(PUBLISHED["lexa_figure3_printed"])
    names = rows.pop("columns")
    return pd.DataFrame(rows, index=names).T.to_dict()


def tigre_mef2() -> dict[str, Any]:
    """The optimum that the R package tigre finds in Figure 4's set-up."""
    return {k: v for k, v in PUBLISHED["mef2_tigre"].items() if k not in ("note", "log_likelihood")}


def figure1_values(fit: tfgp.Fit) -> pd.DataFrame:
    """The 13 free values that Figure 1 prints, beside ours on the paper's scale."""
    printed, params = PUBLISHED["p53_figure1_printed"], fit.params
    scale = pd.Series(printed["scale"])
    basal = params["basal"] * scale
    ours = {
        "basal": basal / basal.mean(),
        "sensitivity": params["sensitivity"] * scale / scale["CDKN1A"],
        "decay": params["decay"],
    }
    table = pd.DataFrame(
        [
            (name, gene, printed[name][gene], values[gene])
            for name, values in ours.items()
            for gene in scale.index
            if gene not in _P21.get(name, {})
        ],
        columns=["parameter", "gene", "printed", "ours"],
    )
    return table.assign(difference=table["ours"] / table["printed"] - 1)


def shown(table: pd.DataFrame, figure: str) -> pd.DataFrame:
    """The rows of a fit's table for the replicate that the figure shows."""
    return table[table["replicate"].astype(int) == REPLICATE[figure]] if "replicate" in table else table


def read_curve(figure: str) -> pd.DataFrame:
    """The activity in a printed figure, model-read to about 5% of its range: time and mean."""
    return pd.DataFrame(PUBLISHED["activity_read_from_figures"][f"figure{figure}"])


def at_read_times(fit: tfgp.Fit, figure: str) -> np.ndarray:
    return shown(fit.activity(read_curve(figure)["time"]), figure)["median"].to_numpy()


def correlation(fit: tfgp.Fit, figure: str) -> float:
    return float(np.corrcoef(at_read_times(fit, figure), read_curve(figure)["mean"])[0, 1])


def unbounded(fit: tfgp.Fit) -> pd.DataFrame:
    """The parameters that the fit names as not held in place by the data."""
    table = fit.summary()
    return table[table["status"].isin(["bound", "ridge"]) & ~table["parameter"].str.endswith("half_life")]
