"""What the user chose, and what a motif is. Both are plain values that the other parts read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from tfgp.errors import InputError, unknown_name

CHOICES = {
    "replicates": ("shared", "separate"),
    "noise_model": ("pooled", "shared", "gene"),
    "initial": ("steady", "basal", "free"),
    "kernel": ("se", "matern32", "matern52", "mlp"),
    "solver": ("factored", "dense"),
}


@dataclass(frozen=True)
class Motif:
    """What makes one motif differ from the others."""

    equations: str
    response: Callable | None = None  # g(f, **parameters); None is the identity
    parameters: tuple[tuple[str, Any], ...] = ()  # each of g's own, per gene, with its default prior
    activity: Callable | None = None  # from the latent curve to what is shown; None is the identity
    cascade: bool = False  # the GP is the TF's observed mRNA, and drives its protein

    @property
    def scale_free(self) -> bool:
        """Whether only amplitude × sensitivity is identified."""
        return self.response is None and not self.cascade


@dataclass(frozen=True, eq=False)
class Settings:
    """The arguments that every model takes; docs/api.md describes them."""

    targets: Any = None
    tf: Any = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    priors: Mapping[str, Any] = field(default_factory=dict)
    half_lives: Any = None
    replicates: str = "shared"
    noise_model: str = "pooled"
    initial: str = "steady"
    latent_start: float | None = 0.0
    reference: str | None = None
    start: float | None = None
    kernel: str = "se"
    solver: str = "factored"
    offsets: bool | None = None

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Settings":
        known = [f.name for f in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise unknown_name("argument", name, known)
            if name in CHOICES and value not in CHOICES[name]:
                raise unknown_name(name, value, CHOICES[name])
            if name in ("start", "latent_start") and value is not None and not is_number(value):
                raise InputError(f"`{name}` must be a finite number or None, not {value!r}.")
            if name in ("fixed", "priors") and not isinstance(value, Mapping | None):
                raise InputError(f"`{name}` must be a dict by parameter name, such as {{'decay': ...}}.")
        return cls(**{**given, **{name: dict(given.get(name) or {}) for name in ("fixed", "priors")}})


def is_number(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, Real) and bool(np.isfinite(float(value)))
