"""What the user chose, as plain values that the other parts read."""

from collections.abc import Mapping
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
    "paper": (False, True),
    "offsets": (None, False, True, "drift", "all and drift"),
}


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
    kernel: str = "matern32"
    solver: str = "factored"
    offsets: bool | str | None = None
    paper: bool = False
    measured: Any = None
    nascent: Any = None
    period: float | None = None

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Settings":
        known = [f.name for f in fields(cls)]
        given = {**given, "kernel": given.get("kernel") or ("se" if given.get("paper") else cls.kernel)}
        for name, value in given.items():
            if name not in known:
                raise unknown_name("argument", name, known)
            if name in CHOICES and value not in CHOICES[name]:
                raise unknown_name(name, value, CHOICES[name])
            if name in ("start", "latent_start", "period") and value is not None and not is_number(value):
                raise InputError(f"`{name}` must be a finite number or None, not {value!r}.")
            if name in ("fixed", "priors") and not isinstance(value, Mapping | None):
                raise InputError(f"`{name}` must be a dict by parameter name, such as {{'decay': ...}}.")
        by_name: dict[str, Any] = {name: dict(given.get(name) or {}) for name in ("fixed", "priors")}
        return cls(**{**given, **by_name})

    def __post_init__(self) -> None:
        for name, of_paper in [
            ("solver", self.solver == "dense"),
            ("offsets", isinstance(self.offsets, str)),
        ]:
            if of_paper and not self.paper:
                raise InputError(
                    f"{name}={getattr(self, name)!r} needs paper=True. Add that, or leave `{name}` out."
                )
        if self.period is None:
            return
        if self.period <= 0:
            raise InputError(f"`period` must be a positive time in the data's unit, not {self.period!r}.")
        others = {"paper": False, "initial": "steady", "start": None}
        clashes = [name for name, usual in others.items() if getattr(self, name) != usual]
        clashes += ["latent_start"] * bool(self.latent_start) + ["kernel"] * (self.kernel == "mlp")
        if clashes:
            raise InputError(f"A periodic activity has no start, so leave `{clashes[0]}` or `period` out.")


def is_number(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, Real) and bool(np.isfinite(float(value)))
