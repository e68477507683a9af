"""From a model and the name of a method to a checked `Fit`."""

import inspect
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from tfgp.errors import FitWarning, InputError, unknown_name
from tfgp.fit import Fit
from tfgp.inference import resolution
from tfgp.models.problem import Problem
from tfgp.models.settings import is_number
from tfgp.results import assemble

if TYPE_CHECKING:
    from tfgp.models import Model

METHODS = ("nuts", "laplace", "variational", "ml")
_FEWEST = {"draws": 4, "tune": 1, "chains": 1, "cores": 1, "starts": 1, "stages": 1}
_thread_pools = cache(ThreadpoolController)


def fit(
    model: "Model",
    method: str,
    seed: int | None,
    progress: bool | None = None,
    pointwise: bool | None = None,
    **options: Any,
) -> Fit:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"`seed` must be a whole number, 0 or more, not {seed!r}.")
    run = import_module(f"tfgp.inference.{method}").fit
    _check_options(options, [*inspect.signature(run).parameters][3:], method)
    options = {name: value for name, value in options.items() if value is not None}
    seed = int(np.random.default_rng().integers(2**31) if seed is None else seed)
    rng = np.random.default_rng(seed)
    # The matrices are small: more threads only contend, with each other and with the chains.
    with _thread_pools().limit(limits=1, user_api="blas"):
        problem = model.problem
        for _ in range(3):
            draws = run(problem, rng, progress, **options)
            problem, error = resolution.verify(draws)
            if problem is draws.problem or method != "nuts":
                break
        facts = {"method": method, "seed": seed, "discretisation_error": error}
        result = Fit(model.with_problem(draws.problem), assemble(draws, facts, rng, pointwise))
        findings = result.check()
    for message in findings.loc[findings["severity"] == "serious", "message"]:
        warnings.warn(message, FitWarning, stacklevel=3)
    return result


def _check_options(options: Mapping[str, Any], known: list[str], method: str) -> None:
    for name, value in options.items():
        if name not in known:
            raise unknown_name(f"option of fit({method!r})", name, [*known, "progress", "pointwise"])
        if value is None:
            continue
        if name in _FEWEST and not (isinstance(value, Integral) and int(value) >= _FEWEST[name]):
            raise InputError(f"`{name}` must be a whole number, {_FEWEST[name]} or more, not {value!r}.")
        if name == "target_accept" and not (is_number(value) and 0 < value < 1):
            raise InputError(f"`target_accept` must lie between 0 and 1, not {value!r}.")


def log_marginal_likelihood(problem: Problem, params: Mapping[str, Any]) -> float:
    with _thread_pools().limit(limits=1, user_api="blas"):
        return resolution.log_marginal_likelihood(problem, problem.table.flatten(params))
