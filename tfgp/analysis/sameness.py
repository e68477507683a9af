"""Whether two fits are of one model and one data set."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt
from pymc.printing import str_for_dist
from pytensor.graph.basic import equal_computations

from tfgp.data import TimeCourse
from tfgp.errors import InputError
from tfgp.models.priors import NotLoaded
from tfgp.models.problem import Problem
from tfgp.saving import model_to_json

if TYPE_CHECKING:
    from tfgp.fit import Fit


def require_same(first: "Fit", second: "Fit") -> None:
    models = [first.model, second.model]
    if "ml" in (first.method, second.method):  # its model has already lost the priors
        models = [model.with_problem(model.problem.without_priors()) for model in models]
    a, b = map(model_to_json, models)
    names = (a["settings"] | b["settings"]).keys() - {"solver"}  # the solvers give one answer
    differing = sorted(name for name in names if a["settings"].get(name) != b["settings"].get(name))
    if a["motif"] != b["motif"]:
        differing = ["motif"]
    if differing := differing or _own_code_differences(*(model.problem for model in models)):
        raise InputError(
            f"The fits are of different models: they differ in {', '.join(differing)}. Fit one model by both "
            "methods; to choose between models, use arviz.compare."
        )
    if not _same_data(first.model.data, second.model.data):
        raise InputError("The fits are of different data. Fit one model by both methods.")


def _same_data(a: TimeCourse, b: TimeCourse) -> bool:
    def numbers(data: TimeCourse) -> np.ndarray:
        return np.array([table for table in (data.matrix, data.sd) if table is not None])

    same_design = a.kind == b.kind and a.samples.to_dict("list") == b.samples.to_dict("list")
    return same_design and np.array_equal(numbers(a), numbers(b), equal_nan=True)


def _own_code_differences(a: Problem, b: Problem) -> list[str]:
    """The settings say only that there is such code. A loaded fit may lack it, and is then taken on trust."""
    f, own = pt.dtensor3(), {name: pt.tensor(shape=(None, 1, 1)) for name, _ in a.motif.parameters}

    def present(*code: Any) -> bool:
        return not any(item is None or isinstance(item, NotLoaded) for item in code)

    differing = [
        name
        for name, arguments in [("response", own), ("activity", {})]
        if present(g := getattr(a.motif, name), h := getattr(b.motif, name))
        and not equal_computations([g(f, **arguments)], [h(f, **arguments)])
    ]
    for x, y in zip(a.table.own_distributions, b.table.own_distributions, strict=False):
        pair = x.distribution, y.distribution
        if present(*pair) and len(set(map(str_for_dist, pair))) > 1:
            return [*differing, "priors"]
    return differing
