"""Score every gene as a target of a fitted TF. docs/genome-wide.md describes the model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from tfgp.data import TimeCourse, read
from tfgp.errors import InputError, unknown_name
from tfgp.genome.background import Learner, drift_factor, generic_drift
from tfgp.genome.batches import in_batches
from tfgp.genome.draws import RankingDraws
from tfgp.genome.evidence import SIZES, with_level
from tfgp.genome.mixture import Mixture, false_discovery_rate
from tfgp.genome.profiles import prepare_genome
from tfgp.genome.scoring import Scorer, Scores, Templates, log_bayes_factor
from tfgp.genome.shapes import Shapes, log_decay_shifts
from tfgp.models.design import Design
from tfgp.models.offsets import offset_design
from tfgp.models.priors import Z95
from tfgp.results.posterior import Posterior
from tfgp.wording import listed

_DOUBLING = np.log(2)
_MOST_FOLDS = 6
_DIRECTION_PRIOR = 0.1  # in genes each way: most TFs move nearly all of their targets one way
_RIVAL_SD = 0.5


def rank(
    fit: Posterior, data: Any, client: Any = None, progress: bool | None = None, tf: str | None = None
) -> pd.DataFrame:
    """One row for each gene of `data`, best first.

    Columns:
        score: the log Bayes factor for being a target, in either direction. 0 is no evidence.
        direction, effect: the gene's largest change from the start if it is a target. It is a log2 fold change,
            or for Gaussian values a difference in their own unit.
        half_life, half_life_lower, half_life_upper: the median and the central 95%, if it is a target.
        fdr: the estimated share of false discoveries among the genes with this `fdr` or less.
        used: the fit used this gene, so it is scored against an activity inferred without it.

    Args:
        client: a Dask client. By default this machine's cores do the work.
        tf: whose targets to look for, if the fit has several TFs.
    """
    return Ranker(fit, data, tf).table(client, progress)


class Ranker:
    """A fit and a genome, brought to one scale."""

    def __init__(self, fit: Posterior, data: Any, tf: str | None = None) -> None:
        design, settings = fit.design, fit.spec.settings
        self.design, self.tf = design, _which_tf(design.tfs, tf)
        self.data, self.samples = _covered(read(data), design)
        self._source = RankingDraws(fit)
        self.draws = self._source.all
        self._offsets_setting = {"drift": None, "all and drift": True}.get(
            str(settings.offsets), settings.offsets
        )
        baselines = [c for c in self.data.conditions if c in design.timeline.own_start]
        offsets = offset_design(self.data, baselines, self._offsets_setting)
        effects = offsets.matrix.to_numpy(float) * offsets.prior_sd
        self.genome = prepare_genome(self.data, effects)
        self.technical = slice(1 + len(offsets.conditions), 1 + effects.shape[1])  # among the nuisances
        self._shapes = Shapes(self.draws, self.tf, self.samples, len(self.samples))
        rivals = [replace(self._shapes, tf=i).as_nuisance() for i in range(len(design.tfs)) if i != self.tf]
        if settings.initial == "free":
            rivals.append(self._shapes.transients())
        self.nuisances = with_level(np.hstack([effects, *(_RIVAL_SD * rival for rival in rivals)]))

        self.used = self.genome.genes.isin(design.genes)
        self._target_index = pd.Index(design.targets).get_indexer(self.genome.genes)  # -1 for other genes
        self._fresh = np.flatnonzero(self.genome.measured & ~self.used)

    @cached_property
    def scorer(self) -> Scorer:
        """For the genes that the fit did not use, with the background learnt from them."""
        shapes, logged, typical_effect = self._shapes, self.genome.logged, self._typical_effect()
        generic, uncertainty = generic_drift(self.samples), shapes.covariance()
        unlearnt = Scorer(
            templates=shapes.templates(logged, typical_effect),
            indirect=shapes.indirect(logged, typical_effect),
            nuisances=self.nuisances,
            drift=drift_factor(generic, uncertainty),
            size_prior=np.full(len(SIZES), 1 / len(SIZES)),
            typical_effect=typical_effect,
        )
        learner = Learner(generic, uncertainty, self.technical.stop, self._fresh_rising)
        return learner.learn(unlearnt, self.genome.profiles, self._fresh)

    def templates(self, left_out: np.ndarray | None, points: pd.DataFrame | None = None) -> Templates:
        """At the samples and then any `points`, for the activity inferred without the targets `left_out`."""
        draws = self.draws if left_out is None else self._source.without(left_out)
        points = pd.concat([self.samples, points], ignore_index=True)
        shapes = Shapes(draws, self.tf, points, len(self.samples))
        return shapes.templates(self.genome.logged, self.scorer.typical_effect)

    @cached_property
    def rising(self) -> np.ndarray:
        """Each gene's prior probability of rising if it is a target. A known target has no vote on itself."""
        own_votes = np.vstack([self._votes, [0, 0]])[self._target_index]
        return _rising(self._votes.sum(axis=0) - own_votes)

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The fit's targets in groups that are left out together: as rows of the genome, and of the fit."""
        targets = np.arange(len(self.design.targets))
        for fold in range(_MOST_FOLDS):
            left_out = targets[fold::_MOST_FOLDS]
            if len(rows := np.flatnonzero(np.isin(self._target_index, left_out) & self.genome.measured)):
                yield rows, left_out

    def table(self, client: Any, progress: bool | None) -> pd.DataFrame:
        genome, templates = self.genome, self.scorer.templates
        # A gene that is not measured keeps these values, which are the prior's.
        score, effect = np.zeros((2, len(genome.genes)))
        false = np.ones(len(genome.genes))
        decay = np.tile(np.bincount(templates.decay_index, templates.shape_prior), (len(score), 1))
        rows, parts = self._score_measured(client, progress)
        if parts:
            scores = Scores.joined(parts)
            fresh = Scores(*(field[: len(self._fresh)] for field in scores))
            mixture = Mixture.fitted(fresh, self._fresh_rising)
            by_direction = log_bayes_factor(scores, self.rising[rows], mixture.undriven_prior(scores))
            likelier = np.arange(len(rows)), by_direction.argmax(axis=1)
            score[rows], false[rows] = logsumexp(by_direction, axis=1), mixture.undriven(scores)
            effect[rows], decay[rows] = scores.effect[likelier], scores.decay[likelier]
        columns = {
            "gene": genome.genes,
            "score": score,
            "direction": np.where(np.where(effect == 0, self.rising - 0.5, effect) < 0, "down", "up"),
            "effect": effect * (1 / _DOUBLING if genome.logged else genome.unit),
            **_half_lives(decay, templates.log_decays, log_decay_shifts(self.draws).std()),
            "fdr": false,
            "used": self.used,
        }
        table = pd.DataFrame(columns)
        table = table.sort_values(["score", "gene"], ascending=[False, True], ignore_index=True)
        rises, used = (table["direction"] == "up").to_numpy(), table["used"].to_numpy()
        return table.assign(fdr=false_discovery_rate(table["fdr"].to_numpy(), rises, used))

    def _score_measured(self, client: Any, progress: bool | None) -> tuple[np.ndarray, list[Scores]]:
        """Rows of the genome, and their scores in batches. The genes that the fit did not use come first."""
        profiles, rows = self.genome.profiles, [self._fresh]
        parts = in_batches(self.scorer, profiles.batches(self._fresh), "Ranking", client, progress)
        for own, left_out in self.folds():
            scorer = replace(self.scorer, templates=self.templates(left_out))
            parts.append(scorer(profiles[own]))
            rows.append(own)
        return np.concatenate(rows), parts

    @property
    def _fresh_rising(self) -> float:
        """`rising` for any gene that the fit did not use."""
        return float(_rising(self._votes.sum(axis=0)))

    @cached_property
    def _votes(self) -> np.ndarray:
        """For each target of the fit: its vote for down and for up. One whose sign is unsure abstains."""
        design, votes = self.design, np.zeros((len(self.design.targets), 2))
        links = design.link_tf == self.tf
        lean = np.sign(self.draws.values["sensitivity"][:, links]).mean(axis=0) * self._shapes.orientation
        votes[design.link_gene[links], (lean > 0).astype(int)] = lean**4
        return votes

    def _typical_effect(self) -> float:
        if self.genome.logged:
            return _DOUBLING
        # Gaussian values may have any origin, so that a real change is a small part of the level.
        design = self.design
        offsets = offset_design(design.data, design.timeline.own_start, self._offsets_setting)
        values = prepare_genome(design.data, offsets.matrix.to_numpy(float)).profiles.values
        ranges = np.ptp(values[design.link_gene[design.link_tf == self.tf]], axis=1)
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
    curves = pd.MultiIndex.from_frame(design.curves.astype(str))
    samples = data.samples.assign(
        curve=design.timeline.curve_of(data.samples), time=design.timeline.folded(data.samples["time"])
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


def _half_lives(decay: np.ndarray, log_decays: np.ndarray, shared_sd: float) -> dict[str, np.ndarray]:
    """Quantiles, with each node's probability spread evenly over its cell of the grid.

    `shared_sd` is the uncertainty in the logarithm that all genes have from the fit.
    """
    steps = np.diff(log_decays)
    edges = np.r_[log_decays[0] - steps[0] / 2, log_decays[:-1] + steps / 2, log_decays[-1] + steps[-1] / 2]
    cumulative, genes = decay.cumsum(axis=1), np.arange(len(decay))
    columns = {}
    for name, level in [("half_life", 0.5), ("half_life_lower", 0.975), ("half_life_upper", 0.025)]:
        cell = np.argmax(cumulative >= level, axis=1)
        excess = (cumulative[genes, cell] - level) / decay[genes, cell]
        columns[name] = np.log(2) / np.exp(edges[cell + 1] - excess * np.diff(edges)[cell])
    for name, sign in [("half_life_lower", -1), ("half_life_upper", 1)]:
        reach = np.hypot(np.log(columns[name] / columns["half_life"]), Z95 * shared_sd)
        columns[name] = columns["half_life"] * np.exp(sign * reach)
    return columns
