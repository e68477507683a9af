"""Whether two fits are of one model and one data set."""

from typing import Any

import pytensor.tensor as pt
from pymc.printing import str_for_dist
from pytensor.graph.basic import equal_computations

from tfgp.errors import InputError
from tfgp.models.priors import NotLoaded, Prior
from tfgp.models.specification import Specification
from tfgp.results.posterior import Posterior
from tfgp.results.saving import same_tables, settings_to_json, tables


def require_same(first: Posterior, second: Posterior) -> None:
    specs = [first.spec, second.spec]
    if "ml" in (first.method, second.method):  # its model has already lost the priors
        specs = [spec.without_priors() for spec in specs]
    a, b = (settings_to_json(spec, {"parameters": dict(spec.motif.parameters)}) for spec in specs)
    differing = sorted(name for name in a if a[name] != b[name] and name != "solver")  # the solvers agree
    if first.spec.motif.equations != second.spec.motif.equations:
        differing = ["motif"]
    if first.facts.get("added", []) != second.facts.get("added", []):
        differing.append("the terms added to `pymc`")
    if differing := differing or _own_code_differences(*specs):
        raise InputError(
            f"The fits are of different models: they differ in {', '.join(differing)}. Fit one model by both "
            "methods; to choose between models, use arviz.compare."
        )
    if not same_tables(*map(tables, specs)):
        raise InputError("The fits are of different data. Fit one model by both methods.")


def _own_code_differences(a: Specification, b: Specification) -> list[str]:
    """The settings say only that there is such code. A loaded fit may lack it, and is then taken on trust."""
    f, own = (
        pt.dtensor3(),
        {name: pt.tensor(dtype="float64", shape=(None, 1, 1)) for name, _ in a.motif.parameters},
    )

    def present(*code: Any) -> bool:
        return not any(item is None or isinstance(item, NotLoaded) for item in code)

    differing = [
        name
        for name, arguments in [("response", own), ("activity", {})]
        if present(g := getattr(a.motif, name), h := getattr(b.motif, name))
        and not equal_computations([g(f, **arguments)], [h(f, **arguments)])
    ]
    priors = ([prior for p in spec.parameters.values() for prior in p.priors] for spec in (a, b))
    for pair in zip(*priors, strict=False):
        if not isinstance(pair[0], Prior) and present(*pair) and len(set(map(str_for_dist, pair))) > 1:
            return [*differing, "priors"]
    return differing
