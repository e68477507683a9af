"""The report of a screen."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tfgp.genome.overlap import CALLED_FDR
from tfgp.genome.screen_result import ScreenResult
from tfgp.genome.screen_table import LEADING_TARGETS
from tfgp.plots import layout, style
from tfgp.plots.screen import draw_curve, draw_onsets
from tfgp.report.methods import screen_methods
from tfgp.report.rendering import embedded, write_page
from tfgp.report.tables import interval_text
from tfgp.wording import counted, listed

_BEST_TARGETS = 8
_VERBS = {"up": "rises", "down": "falls", "rhythmic": "is rhythmic"}


def write_screen_report(screen: ScreenResult, path: str | PathLike) -> Path:
    order, called, table = screen.order(), screen.called.sort_values("onset", kind="stable"), screen.table
    contrast, explained = screen.comparison.contrast, table["explained_by"].count()
    subtitle = f"{len(called)} of {counted((table['score'] != 0).sum(), 'tested TF')} called at {CALLED_FDR:.0%} FDR."
    if explained:
        subtitle += f" Their targets explain {explained} more."
    return write_page(
        path,
        "screen.html.jinja",
        title=f"TFs that differ: {' against '.join(contrast)}" if contrast else "TFs that change",
        subtitle=subtitle,
        seed=screen.seed,
        findings=screen.check().to_dict("records"),
        onset_image=_onset_image(screen, order) if len(order) else None,
        order=_order_table(screen, order),
        called=[_section(screen, row) for row in called.to_dict("records")],
        leading=LEADING_TARGETS,
        effect_unit="log₂ fold changes" if screen.logged else "shares of their level",
        all_tfs=_all_tfs(table),
        data=screen.comparison.data.describe(),
        methods=screen_methods(screen),
    )


def _onset_image(screen: ScreenResult, order: pd.DataFrame) -> str:
    height = 0.8 + 0.6 * order["condition"].nunique() + 0.22 * len(order)
    figure = Figure((layout.WIDTH, height), layout="constrained")
    draw_onsets(figure, screen, order)
    return embedded(figure)


def _section(screen: ScreenResult, row: dict[Any, Any]) -> dict[str, Any]:
    tf, image, table = row["tf"], None, screen.table
    if tf in screen.fits:
        figure = Figure((4.4, 2.7), layout="constrained")
        draw_curve(style.axes_grid(figure, 1, 1)[0], screen, tf)
        image = embedded(figure)
    best = screen.targets[screen.targets["tf"] == tf].head(min(_BEST_TARGETS, (row["targets"] + 1) // 2))
    span = "from trough to peak" if screen.comparison.is_rhythm else "at its largest"
    facts = {
        _timed("Onset", screen): _time(row, "onset"),
        _timed("Peak" if row["direction"] != "down" else "Lowest", screen): _time(row, "peak_time"),
        "Evidence": f"score {row['score']:.1f}, FDR {row['fdr']:.2g}",
        "Targets": f"{row['targets']}, whose signed mean change is {row['effect']:+.2f} {span}",
        "Best targets": ", ".join(f"{gene} ({x:+.1f})" for gene, x in best[["target", "effect"]].to_numpy()),
        "Its targets also explain": listed(table["tf"][table["explained_by"] == tf], 20),
        "Note": row["note"],
    }
    where = f", most in {row['condition']}" if len(screen.comparison.conditions) > 1 else ""
    return {
        "name": tf,
        "heading": f"{tf} {_VERBS[row['direction']]}{where}",
        "image": image,
        "facts": {label: text for label, text in facts.items() if text},
    }


def _order_table(screen: ScreenResult, order: pd.DataFrame) -> pd.DataFrame:
    rows = order.to_dict("records")
    columns = {
        "Condition": order["condition"],
        "TF": order["tf"],
        _timed("Onset", screen): [_time(row, "onset") for row in rows],
        "Place": [f"{row['place']} ({row['place_lower']} to {row['place_upper']})" for row in rows],
        "Probability of being before the next": order["before_next"].map("{:.2f}".format, "ignore"),
    }
    table = pd.DataFrame(columns).astype(object).fillna("")
    return table if len(screen.comparison.conditions) > 1 else table.drop(columns="Condition")


def _all_tfs(table: pd.DataFrame) -> pd.DataFrame:
    explained = ("explained by " + table["explained_by"].dropna().astype(str)).reindex(table.index)
    columns = {
        "TF": table["tf"],
        "Score": table["score"].map("{:.1f}".format).where(table["score"] != 0),
        "FDR": table["fdr"].map("{:.2g}".format).where(table["score"] != 0),
        "Direction": table["direction"],
        "Targets": table["targets"],
        "Note": [
            "; ".join(filter(None, pair)) for pair in zip(explained.fillna(""), table["note"], strict=True)
        ],
    }
    return pd.DataFrame(columns).astype(object).fillna("")


def _time(row: dict[Any, Any], name: str) -> str:
    return interval_text(row[name], row[f"{name}_lower"], row[f"{name}_upper"])


def _timed(label: str, screen: ScreenResult) -> str:
    return f"{label} ({screen.time_unit})" if screen.time_unit else label
