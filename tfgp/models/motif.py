"""What makes one motif differ from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from tfgp.ops.base import Tensor


class Kinetics(Protocol):
    def decaying(self, inputs: Tensor, rate: str) -> Tensor:
        """A species that is made at the rate `inputs` and decays at the named rate, at the same nodes."""


@dataclass(frozen=True)
class Motif:
    """Targets respond to the Gaussian process f itself, through g(f, **parameters).

    Attributes:
        equations: how `print(model)` and the report state the ODEs.
        response: g, an elementwise PyTensor expression. None is the identity.
        parameters: the name and default prior of each of g's own parameters, which every target has.
        activity: from f to what is shown, such as `pt.exp`. None is the identity.
    """

    equations: str
    response: Callable | None = None
    parameters: tuple[tuple[str, Any], ...] = ()
    activity: Callable | None = None

    rates: ClassVar[tuple[str, ...]] = ()  # the decay rate of each species between the GP and the targets
    latent_name: ClassVar[str] = "f"
    activity_name: ClassVar[str] = "activity"

    def latent_genes(self, tfs: list[str] | None) -> list[str]:
        """The genes whose mRNA is the GP itself."""
        return []

    def regulator(self, latent: Tensor, kinetics: Kinetics) -> Tensor:
        """What the targets respond to."""
        for rate in self.rates:
            latent = kinetics.decaying(latent, rate)
        return latent

    @property
    def scale_free(self) -> bool:
        """Whether only amplitude × sensitivity is identified."""
        return self.response is None and not self.rates
