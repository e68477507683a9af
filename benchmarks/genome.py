"""Every measured figure in docs/genome-wide.md.

    python benchmarks/genome.py LABELS.csv NETWORK.csv [--decoupler-python PYTHON]

LABELS has the columns gene and p53_target; NETWORK has source, target and weight. decoupler may live in another
environment, whose interpreter is then named. Each timed ranking runs in a process of its own, for its memory.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import tfgp
from tfgp.genome.ranking import Ranker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import genomes

TARGETS = ["CDKN1A", "DDB2", "SESN1", "BIK", "TNFRSF10B"]
ULM = """
import sys, decoupler, pandas as pd
changes, network = pd.read_csv(sys.argv[1], index_col=0), pd.read_csv(sys.argv[2])
score, fdr = decoupler.mt.ulm(changes, network, tmin=5)
pd.DataFrame({"score": score.iloc[0], "fdr": fdr.iloc[0]}).rename_axis("tf").to_csv(sys.argv[3])
"""


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} CPU s)"


def accuracy(score, labels):
    score, count = score[labels.index], labels.sum()
    hits = labels[score.sort_values(ascending=False).index].to_numpy()
    auroc = (score.rank()[labels].sum() - count * (count + 1) / 2) / count / (len(labels) - count)
    return f"AUROC {auroc:.3f}, AP {np.mean((hits.cumsum() / np.arange(1, len(hits) + 1))[hits]):.3f}"


def rises(data, condition):
    """Genes × times after the first: the change in log(count + 5)."""
    own = data.select(conditions=[condition])
    means = np.log(own.matrix / own.samples["size_factor"] + 5).T.groupby(own.samples["time"]).mean().T
    return means.iloc[:, 1:].sub(means.iloc[:, 0], axis=0)


def rank_alone(path, data, copies):
    if copies > 1:
        data = replace(
            data, matrix=pd.concat([data.matrix.add_suffix("'" * n, axis=0) for n in range(copies)])
        )
    fit = tfgp.load(path)
    table, took = timed(lambda: fit.rank(data))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return table, f"{len(table):,} genes in {took}, peak {peak:.2f} GB"


def ranking(model, data, labels, folder):
    for name, own in [("IR", data.select(conditions=["IR"])), ("all conditions", data)]:
        fit = model(own, targets=TARGETS).fit("laplace", seed=1)
        path = fit.save(folder / "fit.nc")
        table, cost = in_own_process(rank_alone, path, own, 1)
        calls = table["direction"][table["fdr"] <= 0.05].value_counts().to_dict()
        print(
            f"{model.__name__}, {name}: {cost}; {accuracy(table.set_index('gene')['score'], labels)}; calls {calls}"
        )
    batched, direct = genomes.batched_and_direct_scores(Ranker(fit, data), labels.index[::200])
    print(f"Batched against direct, {len(direct)} genes: {np.abs(batched - direct).max():.0e} at most")
    if model is tfgp.Linear:
        print("Ten times the genes:", in_own_process(rank_alone, path, data, 10)[1])


def in_own_process(*call):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(*call).result()


def simulated():
    for hard in (False, True):
        rows = []
        for seed in range(100, 110):
            data, _ = genomes.genome(seed, hard=hard)
            table = tfgp.Linear(data, targets=genomes.KNOWN).fit("laplace", seed=1, draws=200).rank(data)
            rows.append([*genomes.discoveries(table), genomes.discoveries(table, "down")[1]])
        results = pd.DataFrame(rows, columns=["false", "doubling found", "halving found"])
        print(
            f"Ten {'hard' if hard else 'plain'} genomes at 5% FDR:\n{results.agg(['mean', 'min', 'max']).round(3)}"
        )


def summary(name, table):
    """`table` is best first."""
    rising, falling = (", ".join(table["tf"][table["direction"] == way][:3]) for way in ("up", "down"))
    called = table["tf"][table["fdr"] <= 0.05]
    print(
        f"{name}: rising {rising}; falling {falling}; calls {len(called)} of {len(table)}; "
        f"PRDM14 is {'' if 'PRDM14' in set(called) else 'not '}called"
    )


def screening(data, network, python, folder):
    irradiated = data.select(conditions=["IR"])
    for name, own in [("all conditions", data), ("IR", irradiated)]:
        result, took = timed(lambda own=own: tfgp.screen(own, network, seed=1))
        summary(f"Screen, {name}, {took}", result.table)
    print("PRDM14:", result.table.set_index("tf")["note"]["PRDM14"])
    rng = np.random.default_rng(1)
    tables = [tfgp.screen(irradiated, genomes.shuffled(network, rng), seed=seed).table for seed in range(5)]
    print("Calls with shuffled targets:", [int((table["fdr"] <= 0.05).sum()) for table in tables])

    expressed = (irradiated.matrix / irradiated.samples["size_factor"]).mean(axis=1) >= 10
    files = [folder / f"{name}.csv" for name in ("changes", "network", "ulm")]
    rises(data, "IR")[expressed].mean(axis=1).to_frame("IR").T.to_csv(files[0])
    network.to_csv(files[1], index=False)
    if (run := subprocess.run([python, "-c", ULM, *files], capture_output=True, text=True)).returncode:
        print("decoupler did not run:", run.stderr.strip().splitlines()[-1])
        return
    ulm = pd.read_csv(files[2]).sort_values("score", key=abs, ascending=False)
    summary(
        "decoupler's ULM, mean rise after IR", ulm.assign(direction=np.where(ulm["score"] > 0, "up", "down"))
    )


def main():
    parts = ["linear", "nonlinear", "simulated", "screen"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("labels")
    parser.add_argument("network")
    parser.add_argument("--decoupler-python", default=sys.executable)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tfgp.FitWarning)
    data = tfgp.datasets.mcf7()
    labels = pd.read_csv(arguments.labels, index_col="gene")["p53_target"] == 1
    print(f"Largest rise after IR: {accuracy(rises(data, 'IR').max(axis=1), labels)}")
    print(f"Mean rise with Nutlin: {accuracy(rises(data, 'IR_Nutlin').mean(axis=1), labels)}")
    with tempfile.TemporaryDirectory() as folder:
        for part, model in [("linear", tfgp.Linear), ("nonlinear", tfgp.MichaelisMenten)]:
            if part in arguments.only:
                ranking(model, data, labels, Path(folder))
        if "simulated" in arguments.only:
            simulated()
        if "screen" in arguments.only:
            screening(data, tfgp.read_network(arguments.network), arguments.decoupler_python, Path(folder))


if __name__ == "__main__":
    main()
