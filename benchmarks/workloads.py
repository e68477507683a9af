"""What the speed benchmark runs. `python benchmarks/workloads.py JOB` runs one job as a process of its own.

Imports wait until they are needed, so that neither side pays for the other's.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tfgp

sys.path.insert(0, str(Path(__file__).parents[1]))  # for the paper's set-ups in reports/

QUIET = {"seed": 1, "progress": False}
TINY = {"draws": 10, "tune": 10}


class Case(NamedTuple):
    data: Callable[[], Any]
    motif: str
    settings: dict[str, Any]

    def ours(self) -> Any:
        return getattr(tfgp, self.motif)(self.data(), paper=True, **self.settings)

    def plain(self) -> Any:
        import plain_pymc

        build = {
            "Linear": plain_pymc.linear,
            "MichaelisMenten": partial(plain_pymc.saturating, represses=False),
            "Repression": partial(plain_pymc.saturating, represses=True),
            "Cascade": plain_pymc.cascade,
        }[self.motif]
        return build(plain_pymc.Arrays.of(self.data(), last=self.settings.get("tf")))

    def require_same_priors(self) -> None:
        """The baseline restates our defaults. This compares those that have one name in both."""
        import numpy as np
        import pymc as pm

        table, plain = self.ours().spec.parameters, self.plain()
        for name in table.keys() & plain.named_vars.keys():
            if table[name].factors:
                continue
            draws = pm.draw(plain[name], 4000, random_seed=1, mode="FAST_COMPILE")
            ours = [table[name].priors[0].at(z) for z in (-1, 1)]
            if not np.allclose(np.quantile(draws, [0.1587, 0.8413]), ours, rtol=0.05):
                raise RuntimeError(f"plain_pymc.py and {self.motif} differ in the prior of {name}.")


def simulated(genes: int, replicates: int, conditions: int) -> Any:
    from tfgp.simulation import pulse

    curves = {f"C{number}": pulse(12 + number / 4) for number in range(conditions)}
    times = [0, 1, 2, 3, 4, 6, 8, 10, 12]
    return tfgp.simulate(curves, times, genes=genes, replicates=replicates, known_sd=True, seed=1).data


# A curve for each replicate is the paper's set-up, and the cheaper one for a dense covariance.
SEPARATE = {"replicates": "separate"}
CASES = {
    "p53": Case(tfgp.datasets.p53, "Linear", SEPARATE),
    "p53, Michaelis-Menten": Case(tfgp.datasets.p53, "MichaelisMenten", {}),
    "LexA, repression": Case(tfgp.datasets.lexa, "Repression", {}),
    "Mef2, cascade": Case(tfgp.datasets.mef2, "Cascade", {"tf": "Mef2"}),
}
FIFTY_GENES = Case(tfgp.datasets.p53_fifty_genes, "Linear", SEPARATE)
ANOTHER_SHAPE = Case(partial(simulated, 8, 2, 1), "Linear", SEPARATE)


class Sampling(NamedTuple):
    seconds: float
    ess: float  # the lowest bulk ESS
    r_hat: float
    divergences: int

    @classmethod
    def of(cls, idata: Any, seconds: float, names: list[str]) -> "Sampling":
        import arviz as az

        draws = idata["posterior"].to_dataset()[names]
        ess, r_hat = az.ess(draws), az.rhat(draws)
        return cls(
            seconds,
            min(float(ess[name].min()) for name in names),
            max(float(r_hat[name].max()) for name in names),
            int(idata["sample_stats"]["diverging"].sum()),
        )


def median_run(sample: Callable[[int], Sampling]) -> Sampling:
    """The lowest ESS varies twofold between seeds, so this is the run with the middle rate of five."""
    return sorted(map(sample, range(1, 6)), key=lambda run: run.ess / run.seconds)[2]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def sample_ours(case: Case, seed: int = 1, **options: Any) -> Sampling:
    """The whole of `fit` counts, in a process that has fitted this motif before."""
    case.ours().fit(**QUIET, **TINY)
    model = case.ours()
    seconds, fit = timed(lambda: model.fit(seed=seed, progress=False, **options))
    free = fit.summary().query("status != 'fixed'")["parameter"]
    return Sampling.of(fit.idata, seconds, [name for name in fit.params if name in set(free)])


def sample_plain(case: Case, seed: int = 1, **options: Any) -> Sampling:
    """Only tuning and sampling count, not compiling."""
    import pymc as pm

    model = case.plain()
    idata = pm.sample(
        model=model, random_seed=seed, progressbar=False, compute_convergence_checks=False, **options
    )
    parameters = [variable.name for variable in model.free_RVs if "hsgp" not in variable.name]
    return Sampling.of(idata, float(idata["posterior"].attrs["sampling_time"]), parameters)


def paper_ml(name: str) -> Any:
    """The fit behind Figure 1 ("p53") or Figure 4 ("Mef2"), which is what tigre fits."""
    from reports import paper_setups

    model = (
        paper_setups.linear(tfgp.datasets.p53())
        if name == "p53"
        else paper_setups.cascade(tfgp.datasets.mef2())
    )
    return model.fit("ml", **QUIET)


def _first_fit(**options: Any) -> None:
    CASES["p53"].ours().fit(**QUIET, **options)


def _compiling_ours() -> float:
    """How much longer a new shape's first fit takes than its second."""
    _first_fit(**TINY)
    first, second = (timed(partial(ANOTHER_SHAPE.ours().fit, **QUIET, **TINY))[0] for _ in range(2))
    return max(first - second, 0.0)


def _compiling_plain() -> float:
    import nutpie

    return timed(partial(nutpie.compile_pymc_model, ANOTHER_SHAPE.plain()))[0]


JOBS: dict[str, Callable] = {
    "nuts-ours": _first_fit,
    "nuts-plain": partial(sample_plain, CASES["p53"], chains=4, cores=2),
    "ml": lambda: paper_ml("p53").log_likelihood,
    "compiling-ours": _compiling_ours,
    "compiling-plain": _compiling_plain,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(JOBS[sys.argv[1]](**json.loads(sys.argv[2] if sys.argv[2:] else "{}"))))
