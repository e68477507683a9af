"""Each parameter's labels, unit and default prior. The priors carry all scaling to the data."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tfgp.errors import InputError
from tfgp.models.design import Design
from tfgp.models.priors import Prior, read_prior
from tfgp.models.settings import Motif, Settings
from tfgp.timescales import typical_decay, typical_lengthscale


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    unit: str
    dim: str | None  # None for a single number
    labels: list[str]
    priors: list
    genes: np.ndarray  # the gene that each entry belongs to, or -1
    positive: bool = True
    # Under a default prior the entry is multiplied by (rate + shift) for each (name of a rate, shift).
    times_rates: list[tuple[str, float]] = field(default_factory=list)
    floor: float = 0.0  # maximum likelihood stays above this fraction of the prior's median


def default_parameters(design: Design, settings: Settings, motif: Motif) -> list[Parameter]:
    parameters = [
        *_kernel(design, settings, motif),
        *_kinetics(design, settings, motif),
        _noise(design, settings),
    ]
    effects = design.offsets.matrix.columns
    if len(effects):
        gaussian = design.data.kind == "gaussian"
        scales = design.scale if gaussian else np.ones_like(design.scale)
        labels = [f"{gene}:{effect}" for gene in design.genes for effect in effects]
        priors = [prior.times(scale) for scale in scales for prior in design.offsets.priors]
        genes = np.repeat(np.arange(len(design.genes)), len(effects))
        unit = "value" if gaussian else "log"
        parameters.append(Parameter("offset", unit, "gene_effect", labels, priors, genes, positive=False))
    return parameters


def _single(name: str, unit: str, prior: Prior) -> Parameter:
    return Parameter(name, unit, None, [""], [prior], np.array([-1]))


def _kernel(design: Design, settings: Settings, motif: Motif) -> list[Parameter]:
    count = len(design.tfs)

    def per_tf(name: str, unit: str, prior: Prior, positive: bool = True, floor: float = 0.0) -> Parameter:
        dim, labels = ("tf", design.tfs) if count > 1 else (None, [""])
        return Parameter(name, unit, dim, labels, [prior] * count, np.full(count, -1), positive, floor=floor)

    if motif.cascade:
        root_mean_square = math.sqrt(np.nanmean(design.normalised[-1] ** 2))
        amplitude = per_tf("amplitude", "value", Prior.log_normal(root_mean_square, 0.5))
    else:
        amplitude = per_tf(
            "amplitude", "", Prior.fixed(1) if motif.scale_free else Prior.log_normal(1.25, 0.4)
        )
    if settings.kernel == "mlp":
        return [
            amplitude,
            per_tf("weight_variance", "1/time²", Prior.log_normal(30 / design.span**2, 1.5)),
            per_tf("bias_variance", "", Prior.log_normal(3, 1.5)),
            per_tf("centre", "time", Prior.normal(design.start + design.span / 4, design.span / 3), False),
        ]
    # Samples cannot resolve a wiggle of less than half a gap.
    gap = float(np.median(np.diff(design.elapsed)))
    median = typical_lengthscale(gap, design.span, settings.kernel)
    prior = replace(Prior.log_normal(median - gap / 2, 0.55), offset=gap / 2)
    return [amplitude, per_tf("lengthscale", "time", prior, floor=0.05)]


def _kinetics(design: Design, settings: Settings, motif: Motif) -> list[Parameter]:
    targets, own = design.targets, np.arange(len(design.targets))
    rate = Prior.log_normal(typical_decay(design.span), 1.0)
    link_dim = "gene" if len(design.tfs) == 1 else "link"

    def per_link(name: str, unit: str, priors: list, positive: bool, rates: list) -> Parameter:
        return Parameter(name, unit, link_dim, design.link_labels, priors, design.link_gene, positive, rates)

    # Basal and sensitivity grow with decay along a ridge, so their priors are on the ratios to it.
    slowest = 1 / design.span
    rates = [("decay", slowest)] + [("protein_decay", slowest)] * motif.cascade
    # In a long list, indirect targets lag behind any decay, and would chase it towards zero for the delay.
    # A shared factor keeps many independent priors from pinning the average decay, and with it the timing.
    usual = (
        replace(rate, offset=0.35 * slowest, shared="decay", shared_spread=0.7)
        if design.links.doubtful
        else rate
    )
    decays, scale = _decays(design, settings, usual)
    parameters = [
        Parameter("decay", "1/time", "gene", targets, decays, own),
        Parameter(
            "basal", "value/time", "gene", targets, _levels(design, motif), own, False, [("decay", 0.0)]
        ),
        per_link("sensitivity", "value/time", _gains(design, motif), False, rates),
        *scale,
    ]
    for name, given in motif.parameters:
        prior = read_prior(given, name, positive=False)
        positive = isinstance(prior, Prior) and prior.up > 0
        parameters.append(per_link(name, "", [prior] * len(design.link_gene), positive, []))
    if motif.cascade:
        parameters.append(_single("protein_decay", "1/time", rate))
    if settings.initial == "free":
        transients = [Prior.normal(0, 3 * sd) for sd in design.scale[own]]
        parameters.append(Parameter("transient", "value", "gene", targets, transients, own, positive=False))
    return parameters


def _decays(design: Design, settings: Settings, unmeasured: Prior) -> tuple[list[Prior], list[Parameter]]:
    if settings.half_lives is None:
        return [unmeasured] * len(design.targets), []
    given = pd.to_numeric(pd.Series(settings.half_lives), errors="coerce")
    measured = given[given.index.isin(design.targets) & pd.Series(settings.half_lives).notna()]
    if measured.empty:
        raise InputError("`half_lives` names none of the targets. Give a dict or Series by gene name.")
    wrong = measured[~(measured > 0) | np.isinf(measured) | measured.index.duplicated()]
    if len(wrong):
        raise InputError(
            f"`half_lives` needs one positive number for {wrong.index[0]}. Mend it or leave it out."
        )
    # Measured half-lives disagree between replicates by about this much, and between methods by a factor.
    error, factor = 0.4, 0.7
    decays = [
        Prior.log_normal(math.log(2) / measured[gene], error, "half_life_scale", -factor)
        if gene in measured
        else unmeasured
        for gene in design.targets
    ]
    return decays, [_single("half_life_scale", "", Prior.log_normal(1, 0, "half_life_scale", factor))]


def _levels(design: Design, motif: Motif) -> list[Prior]:
    """basal / decay. It is positive unless the values themselves go well below zero."""
    priors = []
    for values, first, sd in zip(
        design.normalised[: len(design.targets)], design.first_level, design.scale, strict=False
    ):
        mean = np.nanmean(values)
        if mean < sd / 2 and np.nanmin(values) < 0:
            priors.append(Prior.normal(first, 3 * sd))
        elif motif.response is None:
            priors.append(Prior.log_normal(max(first, mean / 10), 1.0))
        else:
            priors.append(Prior.log_normal(max(np.nanmin(values), mean / 10) / 2, 1.0))
    return priors


def _gains(design: Design, motif: Motif) -> list[Prior]:
    """sensitivity / (decay + 1/span): how far a unit of response moves the gene within the experiment."""
    scales = design.scale[design.link_gene] / (design.scale[-1] if motif.cascade else 1.0)
    pairs = zip(scales, design.link_sign, strict=True)
    if design.links.doubtful:
        bounded = 1.0 if motif.response is None else 2.5  # a saturating response moves less than the GP
        return [Prior.signed(0.1 * bounded * scale, 0.8 * sign, 1.8) for scale, sign in pairs]
    if motif.response is None:
        return [Prior.signed(0.35 * scale, 2.0 * sign, 1.7) for scale, sign in pairs]
    return [Prior.log_normal(4 * scale, 1.0) for scale in scales]


def _noise(design: Design, settings: Settings) -> Parameter:
    """An SD for Gaussian values, else a coefficient of variation."""
    gaussian, known = design.data.kind == "gaussian", bool(np.all(design.sd > 0))
    typical = 0.15 if known or not gaussian else 0.3
    medians = typical * (design.scale if gaussian else np.ones_like(design.scale))
    own, shared = {"pooled": (0.5, 0.9), "shared": (0.0, 1.0), "gene": (1.0, 0.0)}[settings.noise_model]
    priors = [Prior.log_normal(median, own, "noise" if shared else None, shared) for median in medians]
    # x(0) has no variance from the GP, so without a floor the likelihood has no maximum.
    floor = (1e-3 if known else 1e-2) / typical
    dim = "gene" if design.genes == design.targets else "measured_gene"
    unit = "value" if gaussian else "CV"
    return Parameter("noise", unit, dim, design.genes, priors, np.arange(len(medians)), floor=floor)
