"""Time courses with a known answer.

The ODEs are integrated by SciPy, with no code from the fitting side, so that each can test the other.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from tfgp.data.timecourse import KINDS, ONLY_CONDITION, TimeCourse, sample_names
from tfgp.errors import InputError, unknown_name

type Curve = Callable[[Any], Any]


@dataclass(frozen=True)
class _Motif:
    response: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of f and the Michaelis constant
    shown: Curve
    gain: float  # S/B at which f going from 0 to 2 changes a target two- or threefold
    parameters: tuple[str, ...] = ()


_MOTIFS = {
    "linear": _Motif(lambda f, _: f, np.asarray, 1),
    "cascade": _Motif(lambda f, _: f, np.asarray, 1, ("protein_decay", "mrna_level")),
    "exponential": _Motif(lambda f, _: np.exp(f), np.exp, 0.4),
    "michaelis_menten": _Motif(lambda f, m: np.exp(f) / (m + np.exp(f)), np.exp, 10, ("michaelis",)),
    "repression": _Motif(lambda f, m: 1 / (m + np.exp(f)), np.exp, 10, ("michaelis",)),
}


def step(span: float) -> Curve:
    """A smooth rise from 0 at t = 0 to a plateau of 2, reached about halfway through `span`."""
    return lambda t: 2 * _onset(t, 0.3 * span)


def pulse(span: float) -> Curve:
    """A smooth pulse from 0 at t = 0, with a peak of 2 at 0.35 of `span`."""
    return lambda t: 2 * _onset(t, 0.15 * span) * _bump(t, 0.35 * span, 0.2 * span)


def two_pulses(span: float) -> Curve:
    """Smooth pulses from 0 at t = 0, with peaks of 2 and 1.4 at 0.25 and 0.7 of `span`."""
    width = 0.13 * span
    return lambda t: (
        _onset(t, 0.1 * span) * (2 * _bump(t, span / 4, width) + 1.4 * _bump(t, 0.7 * span, width))
    )


def _onset(t: Any, width: float) -> Any:
    return 1 - _bump(np.maximum(t, 0), 0, width)


def _bump(t: Any, centre: float, width: float) -> Any:
    return np.exp(-(((np.asarray(t) - centre) / width) ** 2))


@dataclass(frozen=True, eq=False)
class Simulation:
    """Noisy `data`, and the truth behind them: `params`, noiseless `expression` and `activity()`."""

    data: TimeCourse
    params: dict[str, Any]
    expression: pd.DataFrame
    _activity: Callable[[str, np.ndarray], np.ndarray] = field(repr=False)

    def activity(self, times: ArrayLike, condition: str | None = None) -> np.ndarray:
        """The activity as a fit shows it, (times,) or (times, TFs), by default in the first condition."""
        condition = self.data.conditions[0] if condition is None else condition
        if condition not in self.data.conditions:
            raise unknown_name("condition", condition, self.data.conditions)
        return self._activity(condition, np.atleast_1d(np.asarray(times, float)))


def simulate(
    activity: Curve | Mapping[str, Curve],
    times: ArrayLike,
    *,
    motif: str = "linear",
    genes: int = 5,
    replicates: int = 3,
    noise: ArrayLike = 0.1,
    params: Mapping[str, Any] | None = None,
    response: Curve | None = None,
    initial: str = "steady",
    start: float | None = None,
    values: str = "gaussian",
    known_sd: bool = False,
    seed: int | None = None,
) -> Simulation:
    """Simulate targets G1, G2, ... that follow dx/dt = B + S g(f(t)) - D x.

    Args:
        activity: f(t), or one per condition. It is the log activity in "exponential", "michaelis_menten"
            and "repression". In "cascade" it is the TF's mRNA, observed as the gene "TF" on top of
            `params["mrna_level"]`. For several TFs it returns a vector, and their inputs add up.
        noise: for "gaussian" values, an SD by gene, or one number relative to each gene's noiseless SD (to
            its level, if it is flat). For "counts" and "normalised" values, the biological CV.
        params: basal, sensitivity (genes, or genes × TFs), decay, michaelis, transient, protein_decay. The
            others are drawn at random, with half-lives from 1/20 to 1/2 of the time span.
        response: g(f), in place of the motif's. It may return one value per gene.
        initial: "steady" starts at rest, "basal" at B/D with no cascade protein, "free" at B/D + transient.
        start: when the ODEs start. Default: 0 if times lie on both sides of it, else the first time.
        values: "gaussian", "counts" (negative binomial) or "normalised" (log-normal). The means of the
            last two stop at zero.
        known_sd: give the data the noise's SD as their `sd`.
    """
    _require("motif", motif, _MOTIFS)
    _require("initial state", initial, ("steady", "basal", "free"))
    _require("kind of values", values, KINDS)
    if known_sd and values != "gaussian":
        raise InputError("Only Gaussian values have a known sd. Leave `known_sd` out.")
    rng = np.random.default_rng(seed)
    curves = dict(activity) if isinstance(activity, Mapping) else {ONLY_CONDITION: activity}
    grid = np.unique(np.asarray(times, float))
    if len(grid) < 2:
        raise InputError("A time course needs at least two different times.")
    origin = start if start is not None else 0.0 if grid[0] < 0 < grid[-1] else grid[0]
    tfs = np.shape(next(iter(curves.values()))(origin))
    truth = _parameters(_MOTIFS[motif], genes, tfs, np.ptp(grid), initial, values, params or {}, rng)
    system = _System(_MOTIFS[motif], response, truth, initial, origin, np.ptp(grid))

    means = [system.expression(curve, grid) for curve in curves.values()]
    mean = pd.concat([series for series in means for _ in range(replicates)], axis=1)
    if values != "gaussian":
        mean = mean.clip(lower=0)
    levels = [list(curves), [str(number + 1) for number in range(replicates)], grid]
    samples = pd.MultiIndex.from_product(levels, names=["condition", "replicate", "time"]).to_frame()
    mean.columns = samples.index = sample_names(samples)
    samples["size_factor"] = 1.0

    truth["noise"] = _by_gene("noise", noise, pd.Series(0.1, mean.index))
    if values == "gaussian" and np.isscalar(noise):
        spread, level = mean.std(axis=1, ddof=0), mean.mean(axis=1).abs()
        truth["noise"] *= spread.where(spread > 1e-8 * level, level)
    noisy = _add_noise(mean, truth["noise"].to_numpy()[:, None], values, rng)
    sd = (0 * mean).add(truth["noise"], axis=0) if known_sd else None
    return Simulation(
        TimeCourse(noisy, samples, values, sd),
        truth,
        TimeCourse(mean, samples, values).to_frame(),
        lambda condition, at: system.activity(curves[condition], at),
    )


def demo() -> Simulation:
    """Six targets of one pulse, at nine times in hours, in three replicates with known sd."""
    times = [0, 1, 2, 3, 4, 6, 8, 10, 12]
    simulation = simulate(pulse(12), times, genes=6, noise=0.2, known_sd=True, seed=1)
    return replace(simulation, data=replace(simulation.data, time_unit="h"))


@dataclass(frozen=True)
class _System:
    motif: _Motif
    response: Curve | None
    params: dict[str, Any]
    initial: str
    start: float
    span: float

    def activity(self, curve: Curve, times: np.ndarray) -> np.ndarray:
        regulator = self._regulator(curve, times.max())
        return self.motif.shown(np.array([regulator(time) for time in times], float))

    def expression(self, curve: Curve, times: np.ndarray) -> pd.DataFrame:
        """Genes × times."""
        basal, decay = self.params["basal"].to_numpy(), self.params["decay"].to_numpy()
        sensitivity = self.params["sensitivity"].to_numpy().reshape(len(basal), -1)
        michaelis = np.asarray(self.params.get("michaelis", 1.0)).reshape(-1, 1)
        regulator = self._regulator(curve, times[-1])

        def transcription(time: float) -> np.ndarray:
            f = np.asarray(regulator(time), float)
            g = np.asarray(self.response(f) if self.response else self.motif.response(f, michaelis))
            return basal + (sensitivity * (g.reshape(-1, 1) if f.ndim == 0 else g)).sum(axis=1)

        first = (transcription(self.start) if self.initial == "steady" else basal) / decay
        first = first + np.asarray(self.params.get("transient", 0.0))
        solution = self._integrate(transcription, decay, first, times[-1])
        table = pd.DataFrame(solution(times), self.params["basal"].index)
        if "mrna_level" in self.params:
            mrna = [curve(time) + self.params["mrna_level"] for time in np.maximum(times, self.start)]
            return pd.concat([pd.DataFrame([mrna], ["TF"], dtype=float), table])
        return table

    def _regulator(self, curve: Curve, end: float) -> Curve:
        """What the targets respond to: the curve itself, or in a cascade the protein made from it."""
        if "protein_decay" not in self.params:
            return curve
        decay = self.params["protein_decay"]
        first = 0.0 if self.initial == "basal" else curve(self.start) / decay
        protein = self._integrate(curve, decay, np.array([first], float), end)
        return lambda time: protein(time)[0]

    def _integrate(self, production: Curve, decay: Any, first: np.ndarray, end: float) -> Curve:
        """The solution of dx/dt = production(t) - decay x, which is `first` up to the start."""
        solved = solve_ivp(
            lambda time, x: production(time) - decay * x,
            (self.start, max(end, self.start + self.span)),
            first,
            method="LSODA",
            lband=0,  # the Jacobian is diagonal, which keeps thousands of genes cheap
            uband=0,
            rtol=1e-10,
            atol=1e-12 * np.where(first == 0, 1, np.abs(first)),
            max_step=self.span / 100,  # a system at rest would otherwise step over a short pulse
            dense_output=True,
        )
        if not solved.success or not np.isfinite(solved.y).all():
            raise InputError(
                "The ODEs could not be integrated. Check that the activity is finite throughout."
            )
        return lambda time: solved.sol(np.maximum(time, self.start))


def _parameters(
    motif: _Motif,
    genes: int,
    tfs: tuple[int, ...],
    span: float,
    initial: str,
    values: str,
    given: Mapping[str, Any],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The given parameters, and random ones that suit them."""
    names = (
        "basal",
        "sensitivity",
        "decay",
        *motif.parameters,
        *(["transient"] if initial == "free" else []),
    )
    for name in given:
        _require("parameter for this motif and initial state", name, names)
    index = pd.Index([f"G{number + 1}" for number in range(genes)])

    def between(low: float, high: float) -> pd.Series:
        return pd.Series(np.exp(rng.uniform(np.log(low), np.log(high), genes)), index)

    def choose(name: str, default: pd.Series) -> pd.Series:
        return _by_gene(name, given[name], default) if name in given else default

    level = between(0.5, 1.5) if values == "gaussian" else between(50, 1000)
    decay = choose("decay", np.log(2) / between(span / 20, span / 2))
    chosen: dict[str, Any] = {
        "decay": decay,
        "basal": choose("basal", level * decay),
        "michaelis": choose("michaelis", between(1, 4)),
        "transient": choose("transient", level * rng.uniform(-0.5, 1, genes)),
        "protein_decay": float(given.get("protein_decay", np.log(2) / (span / 8))),
        "mrna_level": float(given.get("mrna_level", 0)),
    }
    # A cascade's protein settles at its mRNA divided by the protein's decay rate.
    typical = level * decay * motif.gain * (chosen["protein_decay"] if "protein_decay" in names else 1)
    if tfs:
        by_tf = pd.DataFrame({f"TF{tf + 1}": typical * between(0.7, 1.5) for tf in range(tfs[0])})
        if "sensitivity" in given:
            by_tf[:] = np.asarray(given["sensitivity"], float)
        chosen["sensitivity"] = by_tf
    else:
        chosen["sensitivity"] = choose("sensitivity", typical * between(0.7, 1.5))
    return {name: chosen[name] for name in names}


def _by_gene(name: str, value: Any, default: pd.Series) -> pd.Series:
    """One value for all genes, a sequence in their order, or values by name that replace some defaults."""
    if isinstance(value, Mapping | pd.Series):
        for gene in dict(value):
            _require("gene", gene, default.index)
        return pd.Series(value, dtype=float).reindex(default.index).fillna(default)
    if np.size(value) not in (1, len(default)):
        raise InputError(
            f"`{name}` has {np.size(value)} values. Give one, or one for each of {len(default)} genes."
        )
    return pd.Series(np.resize(np.asarray(value, float), len(default)), default.index)


def _add_noise(mean: pd.DataFrame, noise: np.ndarray, values: str, rng: np.random.Generator) -> pd.DataFrame:
    if values == "gaussian":
        return mean + noise * rng.standard_normal(mean.shape)
    if values == "normalised":
        variance = np.log1p(noise**2)
        return mean * rng.lognormal(-variance / 2, np.sqrt(variance), mean.shape)
    dispersion = np.maximum(noise**2, 1e-12)
    rate = mean * rng.gamma(1 / dispersion, dispersion, mean.shape)
    return pd.DataFrame(rng.poisson(rate), mean.index, mean.columns, dtype=float)


def _require(kind: str, name: str, known: Any) -> None:
    if name not in known:
        raise unknown_name(kind, name, known)
