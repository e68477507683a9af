"""`fit.check()`: whether the model suits the data, and whether the data or the priors made the result."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import xarray as xr

from tfgp.analysis.agreement import Agreement, agreement
from tfgp.analysis.gaps import sampling_gaps
from tfgp.analysis.summary import RESPONDS
from tfgp.models.layer import MEASURED
from tfgp.results.posterior import Posterior
from tfgp.wording import listed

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


def findings(fit: Posterior) -> Iterator[Finding]:
    yield from _confounded(fit)
    if not fit.spec.settings.paper:
        yield from (Finding("assumed", "note", "", text) for text in fit.design.timeline.assumptions())
    agreed = agreement(fit, fit.design.mrna)
    yield from _measured_conflict(fit, agreed)
    if agreed.is_flat:
        yield Finding(
            "no_activity",
            "serious",
            "",
            "The targets fit a flat line about as well as they fit this model, so the activity curve is not "
            "supported. Check the list of targets, the sample times and the normalisation.",
        )
        return
    yield from _unexplained(fit, agreed)
    yield from _gaps(fit)
    if fit.method != "ml":
        yield from _undetermined(fit, agreed.explained > 0.3)
        yield from _prior_sensitivity(fit)


def _measured_conflict(fit: Posterior, agreed: Agreement) -> Iterator[Finding]:
    """In a conflict the curve follows one side and leaves the other unexplained, or turns the targets over."""
    design, effect = fit.design, np.median(fit.draws("effect"), axis=0)
    for layer in (layer for layer in design.layers if layer.assay == MEASURED):
        for tf, explained in zip(layer.rows, agreement(fit, layer).fitted, strict=True):
            links = design.link_tf == design.tfs.index(tf)
            best = np.quantile(agreed.fitted[design.link_gene[links]], 0.9)
            vote = design.link_sign[links] @ (effect * np.abs(effect))[links]
            if explained < 0.6 or best < 0.3 or vote < 0:
                message = (
                    f"The measurements of {tf} conflict with its targets: the curve accounts for "
                    f"{max(explained, 0):.0%} of the former and at best {max(best, 0):.0%} of the latter"
                    f"{', which move the other way' if vote < 0 else ''}. Protein is not always activity. Fit "
                    "again without `measured`, and compare."
                )
                yield Finding("measured_conflict", "serious", "", message)


def _confounded(fit: Posterior) -> Iterator[Finding]:
    """TFs can be told apart only if each has a responding target that the other lacks."""
    design = fit.design
    responds = np.abs(np.median(fit.draws("effect"), axis=0)) > RESPONDS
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


def _unexplained(fit: Posterior, agreed: Agreement) -> Iterator[Finding]:
    design = fit.design
    poor = (agreed.explained < 0.15) | (agreed.misfit > (0.25 if fit.spec.settings.paper else 0.5))
    if not fit.spec.settings.paper:
        # Low counts weigh most above, so a strong target can miss its troughs and still follow the TF.
        effect = np.abs(np.median(fit.draws("effect"), axis=0))
        poor &= np.bincount(design.link_gene, effect, len(poor)) < 0.5
    genes = np.array(design.genes)
    if design.links.from_network and poor.any():
        message = (
            f"The TF explains little of {poor.sum()} of {len(poor)} listed targets ({listed(genes[poor])}). "
            "That is usual for a network, and they count for little; see `p_responds` in the summary."
        )
        yield Finding("unexplained_target", "note", "", message)
        return
    for gene, explained in zip(genes[poor], agreed.explained[poor], strict=True):
        message = (
            f"The model does not explain {gene}: it accounts for {max(explained, 0):.0%} of its variation. It may "
            "have another regulator. Look at fit.plot_gene, then leave it out of `targets` or try another motif."
        )
        yield Finding("unexplained_target", "serious", gene, message)


def _gaps(fit: Posterior) -> Iterator[Finding]:
    design, by_gaps = fit.design, defaultdict(list)
    for condition, gaps in sampling_gaps(fit).items():
        when = listed(f"{first:g} to {last:g}" for first, last in gaps)
        by_gaps[f"{when} {design.data.time_unit or ''}".strip()].append(condition)
    for when, conditions in by_gaps.items():
        where = f" in {listed(conditions)}" if design.timeline.own_start else ""
        message = (
            f"The activity{where} can change faster than it was sampled from {when}. There its shape rests on "
            "the kernel and on slow targets; do not read a peak or a dip into it."
        )
        yield Finding("sampling_gap", "note", "", message)


def _undetermined(fit: Posterior, responds: np.ndarray) -> Iterator[Finding]:
    design, found = fit.design, []
    for parameter in (fit.parameters[name] for name in ("decay", *fit.spec.motif.rates)):
        measured = [parameter.uses(f) for f in parameter.factors if f.name == "half_life_scale"]
        judged = parameter.is_default & responds[parameter.genes] & ~np.any(measured, axis=0)
        for i in np.flatnonzero(judged):
            draws = np.log(fit.draws(parameter.name)[:, i])
            shortest, longest = np.log(2) / np.exp(np.quantile(draws, [0.975, 0.025]))
            interval = f"{shortest:.2g} to {longest:.2g} {design.data.time_unit or ''}".strip()
            if longest > 1.5 * design.span:
                severity, message = "serious", _TOO_SLOW
            elif (
                draws.std() > 0.75 * parameter.priors[i].spread
                or shortest < np.diff(design.mrna.elapsed).min() / 8
            ):
                severity, message = "note", _TOO_FAST
            else:
                continue
            message = message.format(name=parameter.entry_names[i], interval=interval)
            found.append(Finding("undetermined_rate", severity, design.genes[parameter.genes[i]], message))
    if design.links.from_network and found:
        message = (
            f"For {listed(f.gene for f in found)}, the sampling times do not determine the half-life, which "
            "comes partly from the prior. Do not quote it, or give `half_lives`."
        )
        found = [Finding("undetermined_rate", "note", "", message)]
    yield from found


def _prior_sensitivity(fit: Posterior) -> Iterator[Finding]:
    """Raising a prior to the power α moves a mean by cov(x, log prior) for each unit of α (Kallioinen et al. 2023)."""
    activity = fit.draws("activity")
    shape = (activity - activity.mean(axis=1, keepdims=True)) / activity.std(axis=1, keepdims=True)
    for name, log_prior in _log_priors(fit).items():
        parameter = fit.parameters[name]
        moved, height = _shifts(shape, log_prior).max(), _shifts(activity, log_prior).max()
        own = _shifts(np.argsort(np.argsort(fit.draws(name), axis=0), axis=0), log_prior)
        advice = f"Check that the prior of {name} says what you know, and fit again with a wider one."
        gene = fit.design.genes[parameter.genes[own.argmax()]] if parameter.genes[0] >= 0 else ""
        if moved > 1.5:
            message = (
                f"The shape of the activity moves with the prior of {name}, by {moved:.1f} posterior SDs."
            )
            yield Finding("prior_sensitive", "serious", "", f"{message} {advice}")
        elif own.max() > 1.5 and not parameter.is_default[own.argmax()]:
            entry = parameter.entry_names[own.argmax()]
            message = f"The data conflict with your prior of {entry}, which decides its value."
            yield Finding("prior_sensitive", "serious", gene, f"{message} {advice}")
        elif height > 0.5:
            message = (
                f"The size of the activity moves with the prior of {name}, by {height:.1f} posterior SDs."
            )
            yield Finding(
                "prior_sensitive", "note", "", f"{message} Its timing is better known than its size."
            )


def _log_priors(fit: Posterior) -> dict[str, np.ndarray]:
    """By parameter. A default prior that is learnt across genes is judged by its shared factor alone."""
    result: dict[str, np.ndarray] = {}
    for variable, terms in fit.idata.children.get("log_prior", xr.Dataset()).items():
        parameter = fit.parameters.get(str(variable).partition("_free")[0])
        if parameter is None or parameter.random_effect or parameter.name.endswith("noise"):
            continue
        if parameter.given or not any(name.startswith("shared_") for name in parameter.parents):
            total = terms.to_numpy().reshape(len(fit.curves), -1).sum(axis=1)
            result[parameter.name] = result.get(parameter.name, 0) + total
    return result


def _shifts(draws: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """In posterior SDs, less what Monte Carlo error could make of nothing."""
    sd = draws.std(axis=0)
    standard = (draws - draws.mean(axis=0)) / np.where(sd > 1e-9 * np.abs(draws).max(), sd, np.inf)
    noise = log_prior.std() / np.sqrt(len(draws) / 4)
    return np.maximum(np.abs((log_prior - log_prior.mean()) @ standard) / len(draws) - 2 * noise, 0)
