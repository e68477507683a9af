"""The screen's part of genome.py, which runs it."""

import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import genomes
import numpy as np
import pandas as pd

import tfgp
from tfgp.genome.changes import expressed_genes
from tfgp.genome.comparison import Comparison

ULM = """
import sys, decoupler, pandas as pd
for folder in sys.argv[1:]:
    changes, network = pd.read_csv(f"{folder}/changes.csv", index_col=0), pd.read_csv(f"{folder}/network.csv")
    for name, table in zip(["score", "fdr"], decoupler.mt.ulm(changes, network, tmin=5)):
        table.to_csv(f"{folder}/{name}.csv")
"""


def _measured(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return (
        result,
        f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} CPU s), peak {peak:.2f} GB",
    )


def cost(*call):
    """The result, and its time and memory in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, *call).result()


def ulm(inputs, python):
    """decoupler's scores and FDRs, each as rows × TFs, for every pair of rows × genes and a network."""
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(tempfile.mkdtemp(dir=temporary)) for _ in inputs]
        for folder, (changes, network) in zip(folders, inputs, strict=True):
            changes.reset_index(drop=True).rename(index=str).to_csv(folder / "changes.csv")
            network.to_csv(folder / "network.csv", index=False)
        subprocess.run([python, "-W", "ignore", "-c", ULM, *folders], check=True)
        return [[pd.read_csv(f / f"{name}.csv", index_col=0) for name in ("score", "fdr")] for f in folders]


def plain_changes(data, contrast=None, **options):
    """(condition, time) × genes: log fold changes as they are usually given to decoupler."""
    comparison = Comparison.checked(data, contrast, **options)
    values, cells = expressed_genes(comparison.data), comparison.cells
    logs = np.log2(values[values.mean(axis=1) >= 10] + 5).T
    changes = comparison.changes(logs.groupby([cells["condition"], cells["time"]]).mean())
    return changes[changes.any(axis=1)]


def read(folder, name):
    return tfgp.read(folder / f"{name}_counts.csv.gz", samples=folder / f"{name}_samples.csv")


def experiments(folder):
    """The name, data, network and options of each."""
    human, mouse = tfgp.datasets.network("human"), tfgp.datasets.network("mouse")
    yield "MCF-7, IR", read(folder, "mcf7").select(conditions=["IR"]), human, {}
    yield "T cells", read(folder, "tcell"), human, {"contrast": ("act", "ctr")}
    yield "Liver", read(folder, "liver"), mouse, {"period": 24}


def summary(name, table):
    """`table` is best first."""
    table = table.reset_index(drop=True)
    first = {way: ", ".join(own["tf"][:5]) for way, own in table.groupby("direction")}
    watched = table[table["tf"].isin(["TP53", "E2F4", "PRDM14", "MYC", "Arntl"])]
    places = [
        f"{tf} {place + 1}{'*' * (fdr <= 0.05)}" for place, tf, fdr in watched[["tf", "fdr"]].itertuples()
    ]
    print(
        f"  {name}: calls {(table['fdr'] <= 0.05).sum()} of {len(table)}; {first}; places (* called) {places}"
    )


def known_tfs(folder, python):
    cases, rng = list(experiments(folder)), np.random.default_rng(100)
    others = ulm([(plain_changes(data, **options), network) for _, data, network, options in cases], python)
    for (name, data, network, options), (score, fdr) in zip(cases, others, strict=True):
        print(name)
        summary("screen", tfgp.screen(data, network, seed=100, top=0, **options).table)
        # Each TF at the time of its largest score, with Bonferroni's correction for that choice.
        best = score.abs().to_numpy().argmax(axis=0), np.arange(score.shape[1])
        table = pd.DataFrame({"tf": score.columns, "score": score.to_numpy()[best]})
        table = table.assign(
            fdr=fdr.to_numpy()[best] * len(fdr), direction=np.where(table["score"] > 0, "up", "down")
        )
        summary("ULM", table.sort_values("score", key=abs, ascending=False))
        shuffled = (genomes.shuffled(network, rng) for _ in range(5))
        calls = [len(tfgp.screen(data, own, seed=100, top=0, **options).called) for own in shuffled]
        print("  calls with shuffled targets:", calls)


def half_reached(score):
    """When a series of ULM's scores, which is 0 at the start, first reaches half of its largest."""
    score = np.append(0, score) / score[np.abs(score).argmax()]
    after = np.argmax(score >= 0.5)
    return np.interp(0.5, score[after - 1 : after + 1], genomes.TIMES[after - 1 : after + 1])


def overlapping(seeds, python):
    cases, rows = [genomes.overlapping(seed) for seed in seeds], []
    others = ulm([(plain_changes(data), network) for data, network, _ in cases], python)
    for (data, network, onsets), (score, fdr) in zip(cases, others, strict=True):
        called = tfgp.screen(data, network, seed=100, top=0).called.set_index("tf")
        found, by_ulm = called.reindex(onsets.index), fdr.columns[fdr.min() * len(fdr) <= 0.05]
        ulm_onsets = score[onsets.index].apply(lambda own: half_reached(own.to_numpy()))
        rows.append(
            {
                "false": (~called.index.isin(onsets.index)).sum() / max(len(called), 1),
                "found": onsets.index.isin(called.index).mean(),
                "timed": found["onset"].notna().mean(),
                "onset error": (found["onset"] - onsets).abs().mean(),
                "covered": onsets.between(found["onset_lower"], found["onset_upper"]).mean(),
                "ULM false": (~by_ulm.isin(onsets.index)).mean(),
                "ULM onset error": (ulm_onsets - onsets).abs().mean(),
            }
        )
    print(
        f"Genomes with 5 active TFs among 200:\n{pd.DataFrame(rows).agg(['mean', 'min', 'max']).round(3).T}"
    )


def agreement(folder, method, whole, tfs):
    """The correlation of each called TF's curve with that of `fit`, at the sampling times."""
    for name, data, network, options in experiments(folder):
        screen = tfgp.screen(data, network, seed=100, top=0, **options)
        for tf, shown in screen.activity().merge(screen.comparison.points).groupby("tf", sort=False):
            if tfs and tf not in tfs:
                continue
            links = screen.targets[(screen.targets["tf"] == tf) & (screen.targets["leading"] | whole)]
            links = links.rename(columns={"tf": "source"})[["source", "target", "weight"]]
            fit = tfgp.Linear(data, links, period=options.get("period")).fit(method, seed=100)
            curves = fit.activity(shown["time"]).pivot(index="time", columns="condition", values="median")
            if contrast := options.get("contrast"):
                curves[" - ".join(contrast)] = curves[contrast[0]] - curves[contrast[1]]
            own = [curves[condition][time] for condition, time in shown[["condition", "time"]].to_numpy()]
            print(
                f"{name}, {tf}, {len(links)} targets: {np.corrcoef(own, shown['median'])[0, 1]:.3f}",
                flush=True,
            )


def calls(data, network):
    return tfgp.screen(data, network, seed=100).called["tf"].tolist()


def speed(folder):
    data = read(folder, "mcf7")
    for name, network in [("DoRothEA", tfgp.datasets.network()), ("CollecTRI", folder / "collectri.csv")]:
        print(f"{name} on all of MCF-7:", *cost(calls, data, network))
