"""`fit.check()`: whether the model suits the data, and whether the data or the priors made the result."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import fdtrc

from tfgp.analysis.gaps import sampling_gaps
from tfgp.analysis.summary import RESPONDS, flat_draws
from tfgp.models import programs
from tfgp.models.priors import Prior
from tfgp.wording import listed

if TYPE_CHECKING:
    from tfgp.fit import Fit

_DRAWS = 400
_TOO_SLOW = (
    "The experiment is too short to determine {name}: the half-life is {interval}, and only the prior keeps "
    "it from being longer. Sample for longer, or give `half_lives`."
)
_TOO_FAST = (
    "The sampling times barely determine {name}: the half-life of {interval} comes largely from the prior. "
    "Sample more densely, or give `half_lives`."
)


class Finding(NamedTuple):
    code: str
    severity: str
    gene: str
    message: str


class _Agreement(NamedTuple):
    """By gene, as shares of its variation about a flat line."""

    fitted: np.ndarray  # by the median fit
    explained: np.ndarray  # by a typical draw, which leaves out what the fit gains by chance
    misfit: np.ndarray  # what replicates or the known sd show to be real, and the model misses; else 0
    observations: np.ndarray


def findings(fit: "Fit") -> Iterator[Finding]:
    yield from _confounded(fit)
    agreement = _agreement(fit)
    # Twice the log likelihood ratio against flat genes; by chance, each gene's curve gains about 2 or 3.
    gain = -np.sum(agreement.observations * np.log1p(-np.clip(agreement.fitted, -1, 0.999)))
    if gain < 10 + 3 * len(agreement.observations):
        yield Finding(
            "no_activity",
            "serious",
            "",
            "The targets fit a flat line about as well as they fit this model, so the activity curve is not "
            "supported. Check the list of targets, the sample times and the normalisation.",
        )
        return
    yield from _unexplained(fit, agreement)
    yield from _gaps(fit)
    if fit.method != "ml":
        yield from _undetermined(fit, agreement.explained > 0.3)
        yield from _prior_sensitivity(fit)


def _agreement(fit: "Fit") -> _Agreement:
    problem, curves = fit.model.problem, fit.curves
    design, moments = problem.design, problem.function(programs.observation_moments)
    means, *_, variances = curves.thinned(_DRAWS).evaluate(moments)
    weight = 1 / np.median(variances, axis=0)

    def by_gene(terms: np.ndarray) -> np.ndarray:
        return np.bincount(design.gene, weight * terms)

    # The flat line keeps the offsets: it is the model with no sensitivity, at the level that fits best.
    values = np.median(curves.values, axis=0)
    for name in {"sensitivity", "transient"} & set(problem.table.slices):
        values[problem.table.slices[name]] = 0
    values[problem.table.slices["amplitude"]] *= 1e-9
    flat = moments(values, np.zeros(problem.weights_shape))[0]
    shape = np.ones_like(flat) if design.data.kind == "gaussian" else flat
    flat = flat + shape * (by_gene(shape * (design.value - flat)) / by_gene(shape**2))[design.gene]
    total, count = by_gene((design.value - flat) ** 2), np.bincount(design.gene)
    explained = 1 - np.median([by_gene((design.value - mean) ** 2) for mean in means], axis=0) / total

    residual = design.value - np.median(means, axis=0)
    _, cell = np.unique(problem.arrays["cell"], return_inverse=True)
    cell_mean = (np.bincount(cell, weight * residual) / np.bincount(cell, weight))[cell]
    cells = np.bincount(design.gene, 1 / np.bincount(cell)[cell]).round()
    between, within, spare = by_gene(cell_mean**2), by_gene((residual - cell_mean) ** 2), count - cells
    with np.errstate(all="ignore"):
        if np.all(spare >= 3):
            chance = fdtrc(cells, spare, between / cells / (within / spare))
            misfit = np.where(chance < 1e-3 / len(count), between - within * cells / spare, 0) / total
        else:
            # Without replicates, only a gene that is fitted far worse than the others stands out.
            misfit = np.where(1 - explained > 5 * np.median(1 - explained), 1 - explained, 0)
    return _Agreement(1 - by_gene(residual**2) / total, explained, misfit, count)


def _confounded(fit: "Fit") -> Iterator[Finding]:
    """TFs can be told apart only if each has a responding target that the other lacks."""
    design = fit.model.problem.design
    responds = np.abs(np.median(flat_draws(fit, "effect"), axis=0)) > RESPONDS
    listed_under = np.zeros((len(design.tfs), len(design.targets)), dtype=bool)
    listed_under[design.link_tf, design.link_gene] = True
    listed_under &= np.bincount(design.link_gene, responds) > 0
    for a, b in combinations(range(len(design.tfs)), 2):
        both = listed_under[a] & listed_under[b]
        if both.any() and both.sum() == min(listed_under[a].sum(), listed_under[b].sum()):
            message = (
                f"The network cannot tell {design.tfs[a]} and {design.tfs[b]} apart: every responding target of "
                "one is listed under the other too, so their curves can be mixed. Keep one, or add targets."
            )
            yield Finding("confounded_tfs", "serious", "", message)


def _unexplained(fit: "Fit", agreement: _Agreement) -> Iterator[Finding]:
    design = fit.model.problem.design
    poor = (agreement.explained < 0.15) | (agreement.misfit > 0.25)
    genes = np.array(design.genes)
    if design.links.doubtful and poor.any():
        message = (
            f"The TF explains little of {poor.sum()} of {len(poor)} listed targets ({listed(genes[poor])}). "
            "That is usual for a network, and they count for little; see `p_responds` in the summary."
        )
        yield Finding("unexplained_target", "note", "", message)
        return
    for gene, explained in zip(genes[poor], agreement.explained[poor], strict=True):
        message = (
            f"The model does not explain {gene}: it accounts for {max(explained, 0):.0%} of its variation. It may "
            "have another regulator. Look at fit.plot_gene, then leave it out of `targets` or try another motif."
        )
        yield Finding("unexplained_target", "serious", gene, message)


def _gaps(fit: "Fit") -> Iterator[Finding]:
    design, by_gaps = fit.model.problem.design, defaultdict(list)
    for condition, gaps in sampling_gaps(fit).items():
        when = listed(f"{first:g} to {last:g}" for first, last in gaps)
        by_gaps[f"{when} {design.data.time_unit or ''}".strip()].append(condition)
    for when, conditions in by_gaps.items():
        where = f" in {listed(conditions)}" if design.offsets.conditions else ""
        message = (
            f"The activity{where} can change faster than it was sampled from {when}. There its shape rests on "
            "the kernel and on slow targets; do not read a peak or a dip into it."
        )
        yield Finding("sampling_gap", "note", "", message)


def _undetermined(fit: "Fit", responds: np.ndarray) -> Iterator[Finding]:
    problem = fit.model.problem
    design, found = problem.design, []
    for name in ("decay", "protein_decay")[: 1 + problem.form.cascade]:
        for entry, draws in zip(problem.table.of(name), np.log(flat_draws(fit, name)).T, strict=True):
            if not entry.is_default or entry.prior.shared == "half_life_scale" or not responds[entry.gene]:
                continue
            shortest, longest = np.log(2) / np.exp(np.quantile(draws, [0.975, 0.025]))
            interval = f"{shortest:.2g} to {longest:.2g} {design.data.time_unit or ''}".strip()
            if longest > 1.5 * design.span:
                severity, message = "serious", _TOO_SLOW
            elif draws.std() > 0.75 * entry.prior.spread or shortest < np.diff(design.elapsed).min() / 8:
                severity, message = "note", _TOO_FAST
            else:
                continue
            message = message.format(name=entry.name, interval=interval)
            found.append(Finding("undetermined_rate", severity, design.genes[entry.gene], message))
    if design.links.doubtful and found:
        message = (
            f"For {listed(f.gene for f in found)}, the sampling times do not determine the half-life, which "
            "comes partly from the prior. Do not quote it, or give `half_lives`."
        )
        found = [Finding("undetermined_rate", "note", "", message)]
    yield from found


def _prior_sensitivity(fit: "Fit") -> Iterator[Finding]:
    """Raising a prior to the power α moves a mean by cov(x, log prior) for each unit of α (Kallioinen et al. 2023)."""
    problem, activity = fit.model.problem, flat_draws(fit, "activity")
    shape = (activity - activity.mean(axis=1, keepdims=True)) / activity.std(axis=1, keepdims=True)
    for name, log_prior in _log_priors(fit).items():
        entries = problem.table.of(name)
        moved, height = _shifts(shape, log_prior).max(), _shifts(activity, log_prior).max()
        own = _shifts(np.argsort(np.argsort(flat_draws(fit, name), axis=0), axis=0), log_prior)
        advice = f"Check that the prior of {name} says what you know, and fit again with a wider one."
        gene = problem.design.genes[entries[own.argmax()].gene] if entries[0].gene >= 0 else ""
        if moved > 1.5:
            message = (
                f"The shape of the activity moves with the prior of {name}, by {moved:.1f} posterior SDs."
            )
            yield Finding("prior_sensitive", "serious", "", f"{message} {advice}")
        elif own.max() > 1.5 and not entries[own.argmax()].is_default:
            message = (
                f"The data conflict with your prior of {entries[own.argmax()].name}, which decides its value."
            )
            yield Finding("prior_sensitive", "serious", gene, f"{message} {advice}")
        elif height > 0.5:
            message = (
                f"The size of the activity moves with the prior of {name}, by {height:.1f} posterior SDs."
            )
            yield Finding(
                "prior_sensitive", "note", "", f"{message} Its timing is better known than its size."
            )


def _log_priors(fit: "Fit") -> dict[str, np.ndarray]:
    """By parameter. The user's own distributions, which have no standard normal coordinate, share one term."""
    table, result = fit.model.problem.table, {}
    standardised = (
        flat_draws(fit, "standardised") if table.coordinates else np.empty((len(fit.curves.weights), 0))
    )
    for name, where in table.slices.items():
        free = [isinstance(e.prior, Prior) and e.prior.spread > 0 for e in table.of(name)]
        if any(free) and name not in ("noise", "offset"):
            result[name] = (
                -np.sum(standardised[:, table.arrays["own_coordinate"][where][free]] ** 2, axis=1) / 2
            )
    for own in table.own_distributions:
        name = table.entries[own.entries[0]].parameter.name
        log_prior = fit.idata["sample_stats"]["log_prior"].to_numpy().ravel()
        result[name] = log_prior + np.sum(standardised**2, axis=1) / 2
    return result


def _shifts(draws: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """In posterior SDs, less what Monte Carlo error could make of nothing."""
    sd = draws.std(axis=0)
    standard = (draws - draws.mean(axis=0)) / np.where(sd > 1e-9 * np.abs(draws).max(), sd, np.inf)
    noise = log_prior.std() / np.sqrt(len(draws) / 4)
    return np.maximum(np.abs((log_prior - log_prior.mean()) @ standard) / len(draws) - 2 * noise, 0)
