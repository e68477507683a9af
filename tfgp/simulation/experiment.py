"""From a curve of activity to noisy data, and the truth behind them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfgp.data.timecourse import KINDS, ONLY_CONDITION, TimeCourse, sample_names
from tfgp.errors import InputError, known_names
from tfgp.simulation.motifs import MOTIFS
from tfgp.simulation.noise import add_noise, noise_by_gene
from tfgp.simulation.parameters import choose_parameters
from tfgp.simulation.shapes import Curve, pulse
from tfgp.simulation.system import System


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated experiment, and the truth behind it. `activity()` gives the true curve.

    Attributes:
        data: the noisy `TimeCourse`, ready for a model.
        params: the true parameters, by name.
        expression: the levels without noise, as a long table.
    """

    data: TimeCourse
    params: dict[str, Any]
    expression: pd.DataFrame
    _activity: Callable[[str, np.ndarray], np.ndarray] = field(repr=False)
    _transcription: Callable[[str], Curve] = field(repr=False)

    def activity(self, times: ArrayLike, condition: str | None = None) -> np.ndarray:
        """The activity as a fit shows it, (times,) or (times, TFs), by default in the first condition."""
        condition = self.data.conditions[0] if condition is None else condition
        known_names("condition", [condition], self.data.conditions)
        return self._activity(condition, np.atleast_1d(np.asarray(times, float)))

    def nascent(self, noise: float = 0.2, seed: int | None = None) -> TimeCourse:
        """Each target's rate of transcription in the same samples, on a scale of its own, with this CV."""
        rng, samples = np.random.default_rng(seed), self.data.samples
        rates = {name: self._transcription(name) for name in self.data.conditions}
        mean = [rates[condition](time) for condition, time in samples[["condition", "time"]].to_numpy()]
        mean = pd.DataFrame(np.transpose(mean), self.params["basal"].index, samples.index).clip(lower=0)
        mean *= rng.lognormal(0, 1, (len(mean), 1))
        noisy = add_noise(mean, np.full((len(mean), 1), noise), "normalised", rng)
        return TimeCourse(noisy, samples, "normalised", None, self.data.time_unit)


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
    own_input: Curve | Mapping[str, Curve] | None = None,
    sample_error: float = 0.0,
    seed: int | None = None,
) -> Simulation:
    """Simulate targets G1, G2, ... that follow dx/dt = B + S g(f(t)) - D x.

    Args:
        activity: f(t), or one per condition. It is the log activity in "exponential", "michaelis_menten"
            and "repression". In "cascade" it is the TF's mRNA, observed as the gene "TF" on top of
            `params["mrna_level"]`. For several TFs it returns a vector, and their inputs add up.
        times: when the samples are taken.
        motif: "linear", "exponential", "michaelis_menten", "repression" or "cascade".
        genes, replicates: how many of each.
        noise: for "gaussian" values, an SD by gene, or one number relative to each gene's noiseless SD (to
            its level, if it is flat). For "counts" and "normalised" values, the biological CV.
        params: basal, sensitivity (genes, or genes × TFs), decay, delay, michaelis, transient, protein_decay.
            There is no delay unless it is given. The others are drawn at random,
            with half-lives from 1/20 to 1/2 of the time span.
        response: g(f), in place of the motif's. It may return one value per gene.
        initial: "steady" starts at rest, "basal" at B/D with no cascade protein, "free" at B/D + transient.
        start: when the ODEs start. Default: 0 if times lie on both sides of it, else the first time.
        values: "gaussian", "counts" (negative binomial) or "normalised" (log-normal). The means of the
            last two stop at zero.
        known_sd: give the data the noise's SD as their `sd`.
        own_input: what each gene's transcription gains besides the TF's part, as a function of time; or one
            function per condition.
        sample_error: the SD of a log-normal factor that all genes share in one sample.

    Returns:
        A `Simulation`, whose `.data` a model takes.

    Example:
        >>> from tfgp.simulation import pulse
        >>> tfgp.simulate(pulse(12), [0, 1, 2, 4, 8, 12], genes=8, values="counts", seed=1).data
    """
    known_names("motif", [motif], MOTIFS)
    known_names("initial state", [initial], ("steady", "basal", "free"))
    known_names("kind of values", [values], KINDS)
    if known_sd and values != "gaussian":
        raise InputError("Only Gaussian values have a known sd. Leave `known_sd` out.")
    rng = np.random.default_rng(seed)
    curves = dict(activity) if isinstance(activity, Mapping) else {ONLY_CONDITION: activity}
    grid = np.unique(np.asarray(times, float))
    if len(grid) < 2:
        raise InputError("A time course needs at least two different times.")
    if start is None:
        start = 0.0 if grid[0] < 0 < grid[-1] else grid[0]
    span, tf_shape = np.ptp(grid), np.shape(next(iter(curves.values()))(start))
    truth = choose_parameters(MOTIFS[motif], genes, tf_shape, span, initial, values, params or {}, rng)
    inputs = own_input if isinstance(own_input, Mapping) else dict.fromkeys(curves, own_input)
    systems = {
        name: System(MOTIFS[motif], response, truth, initial, start, span, inputs[name]) for name in curves
    }

    samples = _samples(curves, replicates, grid)
    means = [systems[name].expression(curve, grid) for name, curve in curves.items()]
    mean = pd.concat([series for series in means for _ in range(replicates)], axis=1)
    mean.columns = samples.index
    if values != "gaussian":
        mean = mean.clip(lower=0)

    truth["noise"] = noise_by_gene(noise, mean, values)
    shared = rng.lognormal(0, sample_error, len(samples)) if sample_error else 1.0
    noisy = add_noise(mean * shared, truth["noise"].to_numpy()[:, None], values, rng)
    sd = (0 * mean).add(truth["noise"], axis=0) if known_sd else None
    return Simulation(
        TimeCourse(noisy, samples, values, sd),
        truth,
        TimeCourse(mean, samples, values).to_frame(),
        lambda condition, at: systems[condition].activity(curves[condition], at),
        lambda condition: systems[condition].transcription(curves[condition], grid[-1]),
    )


def demo() -> Simulation:
    """Six targets of one pulse, at nine times in hours, in three replicates with known sd."""
    times = [0, 1, 2, 3, 4, 6, 8, 10, 12]
    simulation = simulate(pulse(12), times, genes=6, noise=0.2, known_sd=True, seed=1)
    return replace(simulation, data=replace(simulation.data, time_unit="h"))


def _samples(conditions: Iterable[str], replicates: int, times: np.ndarray) -> pd.DataFrame:
    levels = [list(conditions), [str(number + 1) for number in range(replicates)], times]
    samples = pd.MultiIndex.from_product(levels, names=["condition", "replicate", "time"]).to_frame()
    return samples.set_axis(sample_names(samples)).assign(size_factor=1.0)
