"""Time whole fits of real regulons beside release 0.2.0, which is taken from git. Run it on an idle machine.

python benchmarks/regulons.py [--only ROW ...] [--seed N]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

import tfgp

ROOT, RELEASE = Path(__file__).parents[1], "a0b789f"
BESIDE_RELEASE = {  # the data, the motif and the method
    "mcf7": ("mcf7", "Linear", "nuts"),
    "nfkb": ("nfkb", "Linear", "nuts"),
    "michaelis-menten": ("mcf7", "MichaelisMenten", "laplace"),
    "lexa": ("lexa", "Repression", "ml"),
}


def write_inputs(folder: Path) -> None:
    """What the release has no loader for."""
    tfgp.datasets.network().to_csv(folder / "network.csv", index=False)
    nfkb = tfgp.Linear(tfgp.datasets.nfkb(), tfgp.datasets.network("mouse"), tf="Rela").data
    table = nfkb.to_frame()[["gene", "condition", "replicate", "time", "value"]]
    table.to_csv(folder / "nfkb.csv", index=False)


def model_of(data: str, motif: str, folder: Path) -> Any:
    build = getattr(tfgp, motif)
    if data == "mcf7":
        return build(tfgp.datasets.mcf7(), pd.read_csv(folder / "network.csv"), tf="TP53")
    if data == "nfkb":
        return build(tfgp.read(folder / "nfkb.csv", values="normalised"))
    if data == "lexa":
        return build(tfgp.datasets.lexa())
    curve = tfgp.simulation.pulse(12)
    return build(tfgp.simulation.realistic(curve, range(0, 13, 2), genes=int(data), seed=1).data)


def job(data: str, motif: str, method: str, folder: str, seed: str) -> dict:
    """One whole `fit`, after a tiny one that compiles."""
    model = model_of(data, motif, Path(folder))
    few = type(model)(model.data, model.targets[:3])
    few.fit(method, 0, progress=False, **{"nuts": {"draws": 10, "tune": 10}}.get(method, {}))
    began = time.perf_counter()
    fit = model.fit(method, int(seed), progress=False)
    result = {"seconds": time.perf_counter() - began, "targets": len(model.targets), "sampler": ""}
    if state := fit.convergence:
        result["sampler"] = f" (R-hat {state.rhat:.3f}, ESS {state.ess:.0f}, {state.divergences} divergences)"
    return result | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = [*BESIDE_RELEASE, "scaling"]
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    parser.add_argument("--seed", default="1")
    options = parser.parse_args()

    def run(code: Path, *work: str) -> dict:
        command = [sys.executable, __file__, "job", *work, folder, options.seed]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(code)}, text=True)
        return json.loads(output.splitlines()[-1])

    def row(work: str, first: dict, second: dict) -> None:
        cells = [f"{side['seconds']:.1f} s{side['sampler']}" for side in (first, second)]
        print(f"| {work} | {' | '.join(cells)} | {second['seconds'] / first['seconds']:.1f}× |", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "tfgp"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        write_inputs(Path(folder))
        for name in filter(BESIDE_RELEASE.__contains__, options.only):
            data, motif, method = work = BESIDE_RELEASE[name]
            ours = run(ROOT, *work)
            row(
                f"{motif} by {method}, {ours['targets']} of {data}: now, 0.2.0",
                ours,
                run(Path(folder), *work),
            )
            if method == "nuts":
                row(f"{data}: laplace, nuts", run(ROOT, data, motif, "laplace"), ours)
        if "scaling" in options.only:
            small, large = (run(ROOT, genes, "Linear", "nuts") for genes in ("50", "500"))
            row(f"50 and 500 targets, {large['memory'] / small['memory']:.1f}× the memory", small, large)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["job"]:
        print(json.dumps(job(*sys.argv[2:])))
    else:
        main()
