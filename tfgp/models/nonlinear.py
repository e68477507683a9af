"""Motifs whose response is not linear (equations 10 to 14 of the paper). The GP is the log activity."""

from collections.abc import Callable, Mapping
from typing import Any

import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace

from tfgp.errors import InputError
from tfgp.models.motif import Motif
from tfgp.models.priors import NotLoaded
from tfgp.ops.base import Tensor

_MICHAELIS = (("michaelis", (0.1, 10.0)),)


def _saturating(f: Tensor, michaelis: Tensor) -> Tensor:
    return 1 / (1 + michaelis * pt.exp(-f))


def _repressing(f: Tensor, michaelis: Tensor) -> Tensor:
    return 1 / (michaelis + pt.exp(f))


MICHAELIS_MENTEN = Motif(
    "dx/dt = basal + sensitivity·e^f/(michaelis + e^f) - decay·x", _saturating, _MICHAELIS, pt.exp
)
REPRESSION = Motif("dx/dt = basal + sensitivity/(michaelis + e^f) - decay·x", _repressing, _MICHAELIS, pt.exp)


def own_motif(response: Callable, parameters: Mapping[str, Any], activity: Callable | None) -> Motif:
    def traced(function: Any, argument: str, names: list[str]) -> Any:
        as_it_is = function is None or function == pt.exp or isinstance(function, NotLoaded)
        return function if as_it_is else Traced(function, argument, names)

    equations = f"dx/dt = basal + sensitivity·g({', '.join(['f', *parameters])}) - decay·x"
    own = tuple(parameters.items())
    return Motif(
        equations, traced(response, "response", list(parameters)), own, traced(activity, "activity", [])
    )


class Traced:
    """The graph of the user's function as it is now, whatever happens later to the variables that it reads."""

    def __init__(self, function: Callable, argument: str, names: list[str]) -> None:
        self._f = pt.dtensor3()
        self._parameters = {name: pt.tensor(dtype="float64", shape=(None, 1, 1)) for name in names}
        try:
            self._result = function(self._f, **self._parameters)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"`{argument}` must take f and the `parameters` {names} by name, and be written with "
                f"pytensor.tensor rather than NumPy. Calling it gave: {error}"
            ) from error
        if getattr(self._result, "ndim", None) != 3 or self._f not in ancestors([self._result]):
            raise InputError(f"`{argument}` must return an elementwise PyTensor expression of f.")

    def __call__(self, f: Tensor, **parameters: Tensor) -> Tensor:
        given = {self._f: f} | {self._parameters[name]: value for name, value in parameters.items()}
        return f if self._result is self._f else graph_replace(self._result, given, strict=False)
