"""Motifs whose response is not linear (equations 10 to 14 of the paper). The GP is the log activity."""

from collections.abc import Callable, Mapping
from typing import Any

import pytensor.tensor as pt
from pytensor.graph import ancestors

from tfgp.errors import InputError
from tfgp.models.base import Model
from tfgp.models.priors import NotLoaded
from tfgp.models.settings import Motif
from tfgp.ops.base import Tensor

_MICHAELIS = (("michaelis", (0.1, 10.0)),)


def _saturating(f: Tensor, michaelis: Tensor) -> Tensor:
    return 1 / (1 + michaelis * pt.exp(-f))


def _repressing(f: Tensor, michaelis: Tensor) -> Tensor:
    return 1 / (michaelis + pt.exp(f))


class MichaelisMenten(Model):
    """Transcription saturates as the activity exp(f) passes each gene's `michaelis` constant."""

    motif = Motif(
        "dx/dt = basal + sensitivity·e^f/(michaelis + e^f) - decay·x", _saturating, _MICHAELIS, pt.exp
    )


class Repression(Model):
    """Transcription falls as the activity exp(f) of a repressor rises."""

    motif = Motif("dx/dt = basal + sensitivity/(michaelis + e^f) - decay·x", _repressing, _MICHAELIS, pt.exp)


class Nonlinear(Model):
    """Your own response, an elementwise PyTensor expression g(f, **parameters).

    `parameters` gives the prior of each of its per-gene parameters: a pair that is the central 95%, or a
    PyMC distribution. `activity` maps f to what is shown, such as `pt.exp`; by default f itself is shown.
    """

    def __init__(
        self,
        data: Any,
        targets: Any = None,
        *,
        response: Callable,
        parameters: Mapping[str, Any] | None = None,
        activity: Callable | None = None,
        **settings: Any,
    ) -> None:
        parameters = dict(parameters or {})
        if not isinstance(response, NotLoaded):
            _check_response(response, list(parameters))
        equations = f"dx/dt = basal + sensitivity·g({', '.join(['f', *parameters])}) - decay·x"
        self.motif = Motif(equations, response, tuple(parameters.items()), activity)
        super().__init__(data, targets, **settings)

    def saved_as(self) -> tuple[str, dict[str, Any]]:
        motif = self.motif
        own = {"response": motif.response, "parameters": dict(motif.parameters), "activity": motif.activity}
        return "Nonlinear", own


def _check_response(response: Callable, names: list[str]) -> None:
    f = pt.dtensor3()
    try:
        result = response(f, **{name: pt.tensor(shape=(None, 1, 1)) for name in names})
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"`response` must take f and the `parameters` {names} by name, and be written with pytensor.tensor "
            f"rather than NumPy. Calling it gave: {error}"
        ) from error
    if getattr(result, "ndim", None) != 3 or f not in ancestors([result]):
        raise InputError("`response` must return an elementwise PyTensor expression of f.")
