"""Fit the set-ups of Gao et al. (2008), and write the figures and paper.md beside this file."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import paper_setups as paper
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from paper_page import page

import tfgp
from tfgp.plots.style import COLOURS, Style, axes_grid, draw_band, draw_points, new_figure, time_label

FOLDER = Path(__file__).parent
OURS = Style.numbered(0)


def fit_all() -> dict[str, tfgp.Fit]:
    p53, lexa, mef2 = tfgp.datasets.p53(), tfgp.datasets.lexa(), tfgp.datasets.mef2()
    printed, seed = paper.printed_lexa(), paper.SEED
    return {
        "1": paper.linear(p53).fit("ml", seed),
        "2b": paper.michaelis_menten(p53).fit("ml", seed, starts=1),
        "3": paper.repression(lexa).fit("ml", seed, starts=1),
        "3 from printed": paper.repression(lexa).fit("ml", seed, start_from=printed),
        "3 held": paper.repression(lexa, held=printed).fit("ml", seed, starts=1),
        "3 default": tfgp.Repression(lexa, paper=True, tf="LexA").fit("nuts", seed),
        "4": paper.cascade(mef2).fit("ml", seed),
    }


def draw_activity(ax: Axes, fit: tfgp.Fit, figure: str, title: str, rescale: bool = False) -> None:
    """Our band under the paper's curve, which `rescale` brings to our scale by least squares."""
    draw_band(ax, paper.shown(fit.activity(), figure), OURS)
    read = paper.read_curve(figure)
    mean = read["mean"].to_numpy()
    factor = paper.at_read_times(fit, figure) @ mean / (mean @ mean) if rescale else 1
    label = "paper, model-read" + (f", × {factor:.2g}" if rescale else "")
    ax.plot(read["time"], factor * mean, "s", color=COLOURS[1], ms=4, label=label)
    ax.plot([], [], color=OURS.colour, label="tfgp, 95% band")
    ax.axhline(0, color="0.7", lw=0.8, zorder=0)
    ax.set_ylim(top=1.25 * ax.get_ylim()[1])
    ax.legend(frameon=False, fontsize="small", loc="best")
    ax.set(title=title, xlabel=time_label(fit.model.data.time_unit), ylabel="Activity")


def draw_gene(ax: Axes, fit: tfgp.Fit, figure: str, gene: str) -> None:
    band, points = (paper.shown(table, figure) for table in (fit.expression(), fit.observations()))
    draw_band(ax, band[band["gene"] == gene], OURS)
    draw_points(ax, points[points["gene"] == gene], Style.numbered(6, 0))
    ax.set(title=f"{gene} mRNA", xlabel=time_label(fit.model.data.time_unit), ylabel="Expression")


def panels(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure = new_figure(max(4.0 * columns, 5.5), 3.2 * -(-count // columns))
    return figure, axes_grid(figure, count, columns)


def figure1(fit: tfgp.Fit) -> Figure:
    figure, (first, *others) = panels(4, 2)
    draw_activity(first, fit, "1", "p53, replicate 2: linear")
    for ax, (name, rows) in zip(others, paper.figure1_values(fit).groupby("parameter"), strict=True):
        at = np.arange(len(rows))
        ax.bar(at - 0.2, rows["ours"], 0.4, color=OURS.colour, label="tfgp")
        ax.bar(at + 0.2, rows["printed"], 0.4, color=COLOURS[1], label="paper, printed")
        ax.set_xticks(at, rows["gene"])
        ax.set(title=str(name).capitalize(), ylabel="Per hour" if name == "decay" else "Relative")
    others[0].legend(frameon=False, fontsize="small")
    return figure


def figure2(fit: tfgp.Fit, part: str) -> Figure:
    figure, (ax,) = panels(1, 1)
    motif = {"2a": "linear", "2b": "Michaelis-Menten"}[part]
    draw_activity(ax, fit, part, f"p53, replicate 3: {motif}", rescale=part == "2b")
    return figure


def figure3(fits: dict[str, tfgp.Fit]) -> Figure:
    figure, (free, held, default, *genes) = panels(6, 3)
    draw_activity(free, fits["3"], "3", "LexA: the paper's set-up", rescale=True)
    draw_activity(held, fits["3 held"], "3", "LexA: the printed values held")
    fits["3 default"].plot_activity(ax=default, log=True).set_title("LexA: started at rest, NUTS")
    for ax, gene in zip(genes, ["dinI", "recN", "umuC"], strict=True):
        draw_gene(ax, fits["3"], "3", gene)
        ax.set_title(f"{gene} mRNA: the paper's set-up")
    return figure


def figure4(fit: tfgp.Fit) -> Figure:
    figure, (mrna, protein, *targets) = panels(4, 2)
    draw_activity(protein, fit, "4", "Mef2 protein, replicate 1", rescale=True)
    for ax, gene in zip([mrna, *targets], ["Mef2", "RyR", "ttk"], strict=True):
        draw_gene(ax, fit, "4", gene)
    return figure


def write(fits: dict[str, tfgp.Fit]) -> None:
    plt.switch_backend("Agg")
    figures = {
        "1": figure1(fits["1"]),
        "2a": figure2(fits["1"], "2a"),
        "2b": figure2(fits["2b"], "2b"),
        "3": figure3(fits),
        "4": figure4(fits["4"]),
    }
    for name, figure in figures.items():
        figure.savefig(FOLDER / f"figure{name}.png", dpi=110)
    (FOLDER / "paper.md").write_text(page(fits), encoding="utf-8")
    print(f"Wrote {len(figures)} figures and paper.md in {FOLDER}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tfgp.FitWarning)  # the page lists what the fits warn about
    write(fit_all())
