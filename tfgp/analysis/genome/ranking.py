"""Score every gene as a target of a fitted TF. docs/genome-wide.md describes the model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from tfgp.analysis.genome import background
from tfgp.analysis.genome.batches import in_batches
from tfgp.analysis.genome.evidence import SIZES, with_level
from tfgp.analysis.genome.profiles import prepare
from tfgp.analysis.genome.scoring import Scorer, Scores, log_bayes_factor
from tfgp.analysis.genome.shapes import Shapes, draws_without, posterior_draws
from tfgp.curves import Curves
from tfgp.data import TimeCourse, read
from tfgp.data.wording import listed
from tfgp.errors import InputError, unknown_name
from tfgp.models.design import Design
from tfgp.models.offsets import offset_design

if TYPE_CHECKING:
    from tfgp.fit import Fit

_DOUBLING = np.log(2)
_MOST_FOLDS = 6
_DIRECTION_PRIOR = 0.1  # in genes each way: most TFs move nearly all of their targets one way
_RIVAL_SD = 0.5


def rank(
    fit: "Fit", data: Any, client: Any = None, progress: bool | None = None, tf: str | None = None
) -> pd.DataFrame:
    """One row for each gene of `data`, best first.

    Columns:
        score: the log Bayes factor for being a target, in either direction. 0 is no evidence.
        direction, effect: the gene's largest change from the start if it is a target. It is a log2 fold change,
            or for Gaussian values a difference in their own unit.
        half_life, half_life_lower, half_life_upper: the median and the central 95%, if it is a target.
        fdr: the expected share of false discoveries among the genes down to this one.
        used: the fit used this gene, so it is scored against an activity inferred without it.

    Args:
        client: a Dask client. By default this machine's cores do the work.
        tf: whose targets to look for, if the fit has several TFs.
    """
    return Ranker(fit, data, tf).table(client, progress)


class Ranker:
    """A fit and a genome, brought to one scale."""

    def __init__(self, fit: "Fit", data: Any, tf: str | None = None) -> None:
        design, settings = fit.model.problem.design, fit.model.problem.settings
        self.design, self.seed, self.tf = design, fit.seed, _which_tf(design.tfs, tf)
        self.data, self.samples = _covered(read(data), design)
        self.draws = posterior_draws(fit)
        self.fitted_offsets = offset_design(design.data, design.reference, settings.offsets).matrix.to_numpy(
            float
        )
        offsets = offset_design(self.data, self.data.conditions[0], settings.offsets)
        effects = offsets.matrix.to_numpy(float) * offsets.prior_sd
        self.genome = prepare(self.data, effects)
        self.technical = slice(1 + len(offsets.conditions), 1 + effects.shape[1])  # among the nuisances
        self._shapes = self.shapes(self.draws)
        rivals = [replace(self._shapes, tf=i).as_nuisance() for i in range(len(design.tfs)) if i != self.tf]
        if settings.initial == "free":
            rivals.append(self._shapes.transients())
        self.nuisances = with_level(np.hstack([effects, *(_RIVAL_SD * rival for rival in rivals)]))

        self.used = self.genome.genes.isin(design.genes)
        self.fitted = pd.Index(design.targets).get_indexer(self.genome.genes)  # -1 unless a target of the fit
        self.fresh = np.flatnonzero(self.genome.measured & ~self.used)

    def shapes(self, draws: Curves, more: pd.DataFrame | None = None) -> Shapes:
        return Shapes(draws, self.tf, pd.concat([self.samples, more], ignore_index=True), len(self.samples))

    @cached_property
    def scorer(self) -> Scorer:
        shapes, logged, typical_effect = self._shapes, self.genome.logged, self._typical_effect()
        generic, rising = background.generic_drift(self.samples), _rising(self._votes.sum(axis=0))
        learner = background.Learner(generic, shapes.covariance(), self.technical.stop, rising)
        first = Scorer(
            shapes.templates(logged, typical_effect),
            shapes.indirect(logged, typical_effect, rising),
            self.nuisances,
            background.drift_factor(generic, learner.uncertainty),
            np.full(len(SIZES), 1 / len(SIZES)),
            typical_effect,
        )
        return learner.learn(first, self.genome.profiles, self.fresh)

    def scorer_for(self, draws: Curves, more: pd.DataFrame | None = None) -> Scorer:
        templates = self.shapes(draws, more).templates(self.genome.logged, self.scorer.typical_effect)
        return replace(self.scorer, templates=templates)

    @cached_property
    def rising(self) -> np.ndarray:
        """Each gene's prior probability of rising if it is a target. A known target has no vote on itself."""
        votes = self._votes
        return _rising(votes.sum(axis=0) - np.vstack([votes, [0, 0]])[self.fitted])

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The fit's targets in groups that are left out together: as rows of the genome, and of the fit."""
        targets = np.arange(len(self.design.targets))
        for fold in range(_MOST_FOLDS):
            left_out = targets[fold::_MOST_FOLDS]
            if len(rows := np.flatnonzero(np.isin(self.fitted, left_out) & self.genome.measured)):
                yield rows, left_out

    def table(self, client: Any, progress: bool | None) -> pd.DataFrame:
        genome, scorer, rows = self.genome, self.scorer, [self.fresh]
        parts = in_batches(scorer, genome.profiles.batches(self.fresh), "Ranking", client, progress)
        for own, left_out in self.folds():
            parts.append(
                self.scorer_for(draws_without(self.draws, left_out, self.seed))(genome.profiles[own])
            )
            rows.append(own)
        templates, scored = scorer.templates, np.concatenate(rows)
        score, effect, false = (
            np.zeros(len(genome.genes)),
            np.zeros(len(genome.genes)),
            np.ones(len(genome.genes)),
        )
        decay = np.tile(np.bincount(templates.decay_index, templates.shape_prior), (len(score), 1))
        if parts:
            scores = Scores.joined(parts)
            fresh = Scores(*(field[: len(self.fresh)] for field in scores))
            mixture = background.Mixture.fitted(fresh, float(_rising(self._votes.sum(axis=0))))
            by_direction = log_bayes_factor(scores, self.rising[scored], mixture.undriven_prior(scores))
            likelier = np.arange(len(scored)), by_direction.argmax(axis=1)
            score[scored], effect[scored] = logsumexp(by_direction, axis=1), scores.effect[likelier]
            decay[scored] = scores.decay[likelier]
            false[scored] = mixture.undriven(scores)
        table = pd.DataFrame(
            {
                "gene": genome.genes,
                "score": score,
                "direction": np.where(np.where(effect == 0, self.rising - 0.5, effect) < 0, "down", "up"),
                "effect": effect * (1 / _DOUBLING if genome.logged else genome.unit),
                **_half_lives(decay, templates.log_decays),
                "fdr": false,
                "used": self.used,
            }
        ).sort_values(["score", "gene"], ascending=[False, True], ignore_index=True)
        return table.assign(fdr=_false_discovery_rate(table["fdr"].to_numpy(), table["used"].to_numpy()))

    @cached_property
    def _votes(self) -> np.ndarray:
        """For each target of the fit: its vote for down and for up. One whose sign is unsure abstains."""
        design, votes = self.design, np.zeros((len(self.design.targets), 2))
        links = design.link_tf == self.tf
        sensitivity = self.draws.values[:, self.draws.problem.table.slices["sensitivity"]][:, links]
        lean = np.sign(sensitivity * self.draws.scale[:, [self.tf]]).mean(axis=0) * self._shapes.orientation
        votes[design.link_gene[links], (lean > 0).astype(int)] = lean**4
        return votes

    def _typical_effect(self) -> float:
        if self.genome.logged:
            return _DOUBLING
        # Gaussian values may have any origin, so that a real change is a small part of the level.
        own = prepare(self.design.data, self.fitted_offsets).profiles.values
        ranges = np.ptp(own[self.design.link_gene[self.design.link_tf == self.tf]], axis=1)
        return float(np.clip(np.median(ranges), 1e-3, _DOUBLING))


def _rising(votes: np.ndarray) -> Any:
    return (votes[..., 1] + _DIRECTION_PRIOR) / (votes.sum(axis=-1) + 2 * _DIRECTION_PRIOR)


def _which_tf(tfs: list[str], tf: str | None) -> int:
    if tf is None and len(tfs) > 1:
        raise InputError(f"The fit has several TFs ({listed(tfs)}). Choose one, as in tf={tfs[0]!r}.")
    if tf is not None and tf not in tfs:
        raise unknown_name("TF", tf, tfs)
    return 0 if tf is None else tfs.index(tf)


def _covered(data: TimeCourse, design: Design) -> tuple[TimeCourse, pd.DataFrame]:
    """The samples for which the fit has an activity, and their condition, curve and time."""
    if data.time_unit and design.data.time_unit and data.time_unit != design.data.time_unit:
        raise InputError(
            f"The fit's times are in {design.data.time_unit} and the data's in {data.time_unit}. "
            f"Read the data with time_unit={design.data.time_unit!r}."
        )
    keys = list(design.curves.columns)
    curves = pd.MultiIndex.from_frame(design.curves.astype(str))
    samples = data.samples.assign(
        curve=curves.get_indexer(pd.MultiIndex.from_frame(data.samples[keys].astype(str)))
    )
    first, last = min(design.times[0], design.start), design.times[-1]
    kept = samples[(samples["curve"] >= 0) & samples["time"].between(first, last)]
    if kept["time"].nunique() < 3:
        raise InputError(
            f"The fit describes {listed(' replicate '.join(curve) for curve in curves)} from time {first:g} to "
            f"{last:g}, and ranking needs samples of that at 3 times or more. Rank the experiment that was "
            f"fitted, or fit this one. The data are:\n{data.describe()}"
        )
    return data.select(exclude=samples.index.difference(kept.index)), kept[["condition", "curve", "time"]]


def _half_lives(decay: np.ndarray, log_decays: np.ndarray) -> dict[str, np.ndarray]:
    """Quantiles, with each node's probability spread evenly over its cell of the grid."""
    above, genes, step = decay.cumsum(axis=1), np.arange(len(decay)), log_decays[1] - log_decays[0]
    columns = {}
    for name, level in [("half_life", 0.5), ("half_life_lower", 0.975), ("half_life_upper", 0.025)]:
        cell = np.argmax(above >= level, axis=1)
        inside = 0.5 - (above[genes, cell] - level) / decay[genes, cell]
        columns[name] = np.log(2) / np.exp(log_decays[cell] + step * inside)
    return columns


def _false_discovery_rate(false: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The running mean of the probability of being false. Known targets are no discoveries, so do not lower it."""
    count = np.cumsum(~used)
    rate = np.where(count > 0, np.cumsum(false * ~used) / np.maximum(count, 1), false)
    # Sure genes would otherwise carry along some that are most likely false.
    return np.minimum.accumulate(np.maximum(rate, 2 * false - 1)[::-1])[::-1]
