"""Every measured figure in docs/genome-wide.md.

    python benchmarks/genome.py FOLDER [--only PART ...] [--decoupler-python PYTHON]

FOLDER has mcf7_p53_labels.csv (gene, p53_target), collectri.csv, and NAME_counts.csv.gz and NAME_samples.csv for mcf7,
tcell and liver. decoupler may live in another environment, whose interpreter is then named.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tfgp
from tfgp.genome.ranking import Ranker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import genome_screen
import genomes
from genome_screen import cost

TARGETS = ["CDKN1A", "DDB2", "SESN1", "BIK", "TNFRSF10B"]
SEEDS = range(100, 110)


def accuracy(score, labels):
    """AUROC and average precision."""
    score, count = score[labels.index], labels.sum()
    hits = labels[score.sort_values(ascending=False).index].to_numpy()
    auroc = (score.rank()[labels].sum() - count * (count + 1) / 2) / count / (len(labels) - count)
    return np.round([auroc, np.mean((hits.cumsum() / np.arange(1, len(hits) + 1))[hits])], 3)


def rises(data, condition):
    """Genes × times after the first: the change in log(count + 5)."""
    own = data.select(conditions=[condition])
    means = np.log(own.matrix / own.samples["size_factor"] + 5).T.groupby(own.samples["time"]).mean().T
    return means.iloc[:, 1:].sub(means.iloc[:, 0], axis=0)


def rank_saved(path, data):
    return tfgp.load(path).rank(data)


def labelled(model, folder):
    data = tfgp.datasets.mcf7()
    labels = pd.read_csv(folder / "mcf7_p53_labels.csv", index_col="gene")["p53_target"] == 1
    print("AUROC and AP of the largest rise after IR:", accuracy(rises(data, "IR").max(axis=1), labels))
    print("Of the mean rise with Nutlin:", accuracy(rises(data, "IR_Nutlin").mean(axis=1), labels))
    for name, own in [("IR", data.select(conditions=["IR"])), ("all conditions", data)]:
        fit = model(own, targets=TARGETS).fit("laplace", seed=1)
        with tempfile.TemporaryDirectory() as temporary:
            table, took = cost(rank_saved, fit.save(Path(temporary) / "fit.nc"), own)
        calls = table["direction"][table["fdr"] <= 0.05].value_counts().to_dict()
        print(
            f"{model.__name__}, {name}: {accuracy(table.set_index('gene')['score'], labels)}; {calls}; {took}"
        )
    batched, direct = genomes.batched_and_direct_scores(Ranker(fit, data), labels.index[::200])
    print(f"Batched against direct, {len(direct)} genes: {np.abs(batched - direct).max():.0e} at most")


def ranked(data):
    return tfgp.Linear(data, targets=genomes.KNOWN).fit("laplace", seed=1, draws=200).rank(data)


def simulated():
    for hard in (False, True):
        tables = [ranked(genomes.genome(seed, hard=hard)[0]) for seed in range(110, 120)]
        rows = [[*genomes.discoveries(table), genomes.discoveries(table, "down")[1]] for table in tables]
        results = pd.DataFrame(rows, columns=["false", "doubling found", "halving found"])
        print(f"Ten {'hard' if hard else 'plain'} genomes at 5% FDR:")
        print(results.agg(["mean", "min", "max"]).round(3))


def microarrays():
    rows = []
    for data in map(genomes.microarray, SEEDS):
        table, spread = ranked(data), np.log(data.matrix).std(axis=1)
        labels = pd.Series(spread.index.str.match("up"), spread.index).drop(genomes.KNOWN)
        scores = accuracy(table.set_index("gene")["score"], labels)
        rows.append([*scores, *accuracy(spread, labels), *genomes.discoveries(table)])
    columns = ["AUROC", "AP", "AUROC of the SD of the logs", "its AP", "false", "found"]
    print(
        f"Ten microarray courses:\n{pd.DataFrame(rows, columns=columns).agg(['mean', 'min', 'max']).round(3)}"
    )


def main():
    parts = {
        "linear": lambda: labelled(tfgp.Linear, given.folder),
        "nonlinear": lambda: labelled(tfgp.MichaelisMenten, given.folder),
        "simulated": simulated,
        "microarray": microarrays,
        "screen": lambda: genome_screen.known_tfs(given.folder, given.decoupler_python),
        "overlapping": lambda: genome_screen.overlapping(SEEDS, given.decoupler_python),
        "agreement": lambda: genome_screen.agreement(given.folder, given.method, given.whole, given.tfs),
        "speed": lambda: genome_screen.speed(given.folder),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--decoupler-python", default=sys.executable)
    parser.add_argument("--method", default="nuts", help="agreement: how `fit` is run")
    parser.add_argument(
        "--whole", action="store_true", help="agreement: fit all targets, not the leading ones"
    )
    parser.add_argument("--tfs", nargs="+", help="agreement: only these of the called TFs")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tfgp.FitWarning)
    for name in given.only:
        parts[name]()


if __name__ == "__main__":
    main()
