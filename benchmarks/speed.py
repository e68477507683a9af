"""Time tfgp beside plain PyMC and tigre, and print a Markdown table. Run it on an idle machine."""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

# One BLAS thread for both sides and their subprocesses. NumPy reads these when it is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np
import pandas as pd
import workloads
from workloads import CASES, FIFTY_GENES, QUIET, SEPARATE, Sampling, timed

import tfgp

# tigre 1.47.1, an R package, as measured on two cores of the same kind.
TIGRE_SECONDS = {"p53": 11.3, "Mef2": 288.0}
PLAIN = {"chains": 4, "cores": 2}  # and PyMC's defaults for the rest
SCRATCH = tempfile.TemporaryDirectory()
SAMPLING: dict[str, int] = {}  # overrides the length of every run


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    goal: str
    met: bool | None

    def __str__(self) -> str:
        return "| " + " | ".join([*self[:-1], {True: "yes", False: "**no**", None: ""}[self.met]]) + " |"


def duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * factor:.3g} {unit}"


def faster(work: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    ratio = theirs / ours
    return Row(
        work, duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.1f}×", f"≥ {goal:g}×", ratio >= goal
    )


def described(run: Sampling) -> str:
    return (
        f"ESS {run.ess:,.0f} in {duration(run.seconds)}, R-hat {run.r_hat:.3f}, {run.divergences} divergences"
    )


def process(job: str, cache_name: str, **options: Any) -> tuple[float, Any]:
    """The time and result of a job in a new process. A cache is empty when its name is first used."""
    folder = Path(SCRATCH.name, cache_name)
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": str(folder / "numba")}
    command = [sys.executable, workloads.__file__, job, json.dumps(options)]
    seconds, run = timed(
        lambda: subprocess.run(command, env=os.environ | caches, capture_output=True, text=True)
    )
    if run.returncode:
        raise RuntimeError(f"{job} failed:\n{run.stderr}")
    return seconds, json.loads(run.stdout.splitlines()[-1])


@cache
def cold(side: str) -> tuple[float, Any]:
    return process(f"nuts-{side}", side, **SAMPLING)


@cache
def warm(side: str) -> tuple[float, Any]:
    cold(side)
    return process(f"nuts-{side}", side, **SAMPLING)


@cache
def our_nuts(name: str) -> Sampling:
    return workloads.median_run(partial(workloads.sample_ours, CASES[name], **SAMPLING))


def our_gradient(model: Any) -> Callable[[], Any]:
    from tfgp.inference.target import Target
    from tfgp.models.pymc_model import build

    target = Target(*build(model.spec))
    return partial(target.density, np.full(len(target.position_genes), 0.1))


def per_call(work: Callable[[], Any]) -> float:
    timer = timeit.Timer(work)
    calls, _ = timer.autorange()
    return min(timer.repeat(3, calls)) / calls


def peak_bytes(work: Callable[[], Any]) -> int:
    """Numba allocates through Python, so its arrays are traced too."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def first_fit() -> Iterator[Row]:
    work = "first NUTS fit of p53, whole process"
    yield faster(f"{work}, empty caches", cold("ours")[0], "plain PyMC", cold("plain")[0], 3)
    yield faster(f"{work}, warm caches", warm("ours")[0], "plain PyMC", warm("plain")[0], 2.5)


def efficiency(name: str, goal: float | None) -> Iterator[Row]:
    ours = our_nuts(name)
    plain = workloads.median_run(partial(workloads.sample_plain, CASES[name], **PLAIN | SAMPLING))
    ours_rate, plain_rate = ours.ess / ours.seconds, plain.ess / plain.seconds
    ratio = ours_rate / plain_rate
    yield Row(
        f"lowest bulk ESS per second, {name}",
        f"{ours_rate:.0f} ({described(ours)})",
        f"plain PyMC {plain_rate:.1f} ({described(plain)})",
        f"{ratio:.1f}×",
        "" if goal is None else f"≥ {goal:g}×",
        None if goal is None else ratio >= goal,
    )


def fifty_genes() -> Iterator[Row]:
    model = FIFTY_GENES.plain()
    gradient = model.logp_dlogp_function(ravel_inputs=True)
    gradient.set_extra_values({})
    point = np.concatenate([np.ravel(value) for value in model.initial_point().values()])
    ours, plain = per_call(our_gradient(FIFTY_GENES.ours())), per_call(partial(gradient, point))
    yield faster("a gradient, 50 genes", ours, "plain PyMC", plain, 50)
    run = workloads.sample_ours(FIFTY_GENES, **SAMPLING)
    met = run.seconds <= 60 and run.r_hat <= 1.01 and run.ess >= 400 and run.divergences <= 4
    yield Row("NUTS, 50 genes", described(run), "", "", "converged in 60 s", met)


def maximum_likelihood() -> Iterator[Row]:
    yield faster(
        "ML on p53, first ever, whole process", process("ml", "ml")[0], "tigre", TIGRE_SECONDS["p53"], 2
    )
    for name, goal in [("p53", 50), ("Mef2", 200)]:
        seconds = min(timed(partial(workloads.paper_ml, name))[0] for _ in range(3))
        yield faster(f"ML on {name}, in a running process", seconds, "tigre", TIGRE_SECONDS[name], goal)


def laplace() -> Iterator[Row]:
    for name, case in CASES.items():
        seconds = min(timed(partial(case.ours().fit, "laplace", **QUIET))[0] for _ in range(2))
        yield faster(f"Laplace in a running process, {name}", seconds, "our NUTS", our_nuts(name).seconds, 10)


def second_data_set() -> Iterator[Row]:
    cold("ours"), cold("plain")
    ours, plain = (process(f"compiling-{side}", side)[1] for side in ("ours", "plain"))
    work = "compiling for a second data set of another shape"
    yield Row(work, f"{ours:.2f} s", f"plain PyMC {duration(plain)}", "", "< 0.5 s", ours < 0.5)


def scaling() -> Iterator[Row]:
    def cost(sizes: dict[str, int]) -> np.ndarray:
        gradient = our_gradient(tfgp.Linear(workloads.simulated(**sizes), **SEPARATE))
        return np.array([per_call(gradient), peak_bytes(gradient)])

    sizes = {"genes": 5, "replicates": 2, "conditions": 2}
    small = cost(sizes)
    for name, size in sizes.items():
        large = cost(sizes | {name: 10 * size})
        time, memory = large / small
        yield Row(
            f"a gradient, from {size} to {10 * size} {name}",
            f"{duration(small[0])} to {duration(large[0])}",
            "",
            f"{time:.1f}× time, {memory:.1f}× memory",
            "≤ 12×",
            bool(max(time, memory) <= 12),
        )


def reading() -> Iterator[Row]:
    rng, path = np.random.default_rng(1), Path(SCRATCH.name, "counts.csv")
    design = pd.MultiIndex.from_product(
        [range(5), range(4), range(25)], names=["condition", "replicate", "time"]
    )
    samples = design.to_frame(index=False).rename(index="S{}".format)
    counts = rng.poisson(rng.lognormal(3, 2, (60_000, 1)) * rng.gamma(20, 1 / 20, (60_000, len(samples))))
    pd.DataFrame(counts, columns=samples.index).rename(index="G{}".format).rename_axis("gene").to_csv(path)
    readers = partial(tfgp.read, path, samples), partial(pd.read_csv, path)
    ours, plain = (min(timed(reader)[0] for _ in range(3)) for reader in readers)
    work = "reading and checking 60,000 genes × 500 samples"
    yield Row(
        work, duration(ours), f"`pandas.read_csv` alone {duration(plain)}", f"{plain / ours:.1f}×", "", None
    )


def command_line() -> Iterator[Row]:
    faulty = Path(SCRATCH.name, "faulty.csv")
    faulty.write_text("gene,time,value\nA,0,1\nA,1,two\nA,2,3\n")
    for work, arguments, status in [
        ("`tfgp --help`", ["--help"], 0),
        ("an error in the input file", ["fit", str(faulty), "--out", str(faulty.with_name("out"))], 2),
    ]:
        command = [str(Path(sys.executable).with_name("tfgp")), *arguments]
        runs = [timed(partial(subprocess.run, command, capture_output=True, text=True)) for _ in range(3)]
        seconds, run = min(runs, key=lambda pair: pair[0])
        if run.returncode != status:
            raise RuntimeError(f"{work} exited with {run.returncode}:\n{run.stderr}")
        yield Row(work, duration(seconds), "", "", "< 1 s", seconds < 1)


ROWS: dict[str, Callable[[], Iterator[Row]]] = {
    "first-fit": first_fit,
    "ess-linear": partial(efficiency, "p53", 20),
    "ess-michaelis-menten": partial(efficiency, "p53, Michaelis-Menten", 4),
    "ess-repression": partial(efficiency, "LexA, repression", 4),
    "ess-cascade": partial(efficiency, "Mef2, cascade", None),
    "fifty-genes": fifty_genes,
    "ml": maximum_likelihood,
    "laplace": laplace,
    "second-data-set": second_data_set,
    "scaling": scaling,
    "reading": reading,
    "command-line": command_line,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=ROWS, metavar="ROW", help=", ".join(ROWS)
    )
    parser.add_argument("--tiny", action="store_true", help="a few draws, to see that the benchmark runs")
    options = parser.parse_args()
    SAMPLING.update(workloads.TINY if options.tiny else {})
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for case in CASES.values():
        case.require_same_priors()
    print("| work | tfgp | peer | ratio | goal | met |\n|---|---|---|---|---|---|", flush=True)
    with SCRATCH:
        for name in options.only or ROWS:
            for row in ROWS[name]():
                print(row, flush=True)


if __name__ == "__main__":
    main()
