"""Each parameter's labels, unit and default prior; docs/mathematics.md gives the reasons.

The priors carry all scaling to the data, and take their time scales from the design, so no unit matters.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tfgp.errors import InputError
from tfgp.models.design import Design
from tfgp.models.latent import SplineBasis
from tfgp.models.layer import MEASURED, MRNA, NASCENT, Layer
from tfgp.models.motif import Motif
from tfgp.models.parameters import Factor, Parameter
from tfgp.models.priors import Prior, read_prior
from tfgp.models.settings import Settings
from tfgp.timescales import typical_decay, typical_lengthscale

_RESERVED = re.compile(
    "amplitude|lengthscale|weight_variance|bias_variance|centre|latency|start_level|decay|delay|basal|sensitivity|"
    "transient|noise|offset|departure|effect|activity|expression|gene|tf|link|time|condition|replicate|curve|feature|"
    "chain|draw|observation|gp_coefficients|"
    "(shared|nascent|measured|sample|half_life)(_.*)?|(transient|baseline)_sd"
)


def _shared(name: str, median: float, spread: float, unit: str = "", **options: Any) -> Parameter:
    return Parameter(name, unit, [Prior.log_normal(median, spread)], hyper=True, **options)


class Defaults:
    """Iterating gives the parameters, each after those that its prior depends on.

    `spline` is the default model's curve, and None for the paper's model.
    """

    def __init__(self, design: Design, settings: Settings, motif: Motif, spline: SplineBasis | None) -> None:
        self.design, self.settings, self.motif, self.spline = design, settings, motif, spline
        self.mrna, self.targets = design.mrna, np.arange(len(design.targets))
        gaps = np.diff(np.union1d(0, self.mrna.elapsed))
        # A long wait for the first sample says nothing of the pace.
        self.first_gap = min(gaps[0], np.median(gaps))
        if period := design.timeline.period:
            self.first_gap = period / 24  # only fast kinetics pass a rhythm on, however it is sampled
        # The rate of the slowest change that the design resolves well: 1/span if it is even.
        self.slow_rate = 1 / (design.span if spline is None else 2 * spline.halfway)
        self.half_life = math.sqrt(self.first_gap * design.span) / 2  # the usual one in the default model
        rate = typical_decay(design.span) if spline is None else math.log(2) / self.half_life
        self.usual_decay = Prior.log_normal(rate, 1.0)

    def __iter__(self) -> Iterator[Parameter]:
        yield from self._curve()
        yield from self._rates()
        yield from self._transcription()
        for layer in self.design.layers:
            yield from self._calibration(layer) if layer.assay != MRNA else ()
            yield from self._noise(layer)
            yield from self._offsets(layer)
            yield from self._departures(layer) if self.spline and layer.assay.of_genes else ()

    def _per_tf(self, name: str, unit: str, prior: Prior, **options: Any) -> Parameter:
        tfs = self.design.tfs
        labelled = ("tf", tfs, np.full(len(tfs), -1)) if len(tfs) > 1 else ()
        return Parameter(name, unit, [prior] * len(tfs), *labelled, **options)

    def _per_target(self, name: str, unit: str, priors: list, *factors: Factor, **options: Any) -> Parameter:
        return Parameter(name, unit, priors, "gene", self.design.targets, self.targets, factors, **options)

    def _per_link(self, name: str, unit: str, priors: list, *factors: Factor, **options: Any) -> Parameter:
        design = self.design
        dim = "gene" if len(design.tfs) == 1 else "link"
        return Parameter(name, unit, priors, dim, design.link_labels, design.link_gene, factors, **options)

    def _per_row(
        self, layer: Layer, name: str, unit: str, priors: list, *factors: Factor, **options: Any
    ) -> Parameter:
        design, prefix = self.design, layer.assay.prefix
        dim = {MRNA: "measured_gene", NASCENT: "nascent_gene", MEASURED: "measured_tf"}[layer.assay]
        genes = pd.Index(design.genes if layer.assay.of_genes else []).get_indexer(layer.rows)
        dim = "gene" if layer.rows == design.targets else dim
        return Parameter(prefix + name, unit, priors, dim, layer.rows, genes, factors, **options)

    def _curve(self) -> Iterator[Parameter]:
        design, settings, spline = self.design, self.settings, self.spline
        level, size, unit = 0.0, 1.0, ""
        if self.motif.latent_genes(design.tfs):
            level, unit = self.mrna.first_level[-1], "value"
            size = (
                1.5 * self.mrna.scale[-1] if spline else math.sqrt(np.nanmean(self.mrna.normalised[-1] ** 2))
            )
            amplitude = Prior.log_normal(size, 0.5)
        else:
            amplitude = Prior.fixed(1) if self.motif.scale_free else Prior.log_normal(1.25, 0.4)
        yield self._per_tf("amplitude", unit, amplitude)
        if settings.kernel == "mlp":
            yield self._per_tf("weight_variance", "1/time²", Prior.log_normal(30 / design.span**2, 1.5))
            yield self._per_tf("bias_variance", "", Prior.log_normal(3, 1.5))
            centre = Prior.normal(design.start + design.span / 4, design.span / 3)
            yield self._per_tf("centre", "time", centre, positive=False)
        else:
            # Samples cannot resolve a wiggle of less than half a gap.
            gap = spline.gap if spline else float(np.median(np.diff(self.mrna.elapsed)))
            median = typical_lengthscale(gap, design.span, settings.kernel)
            lengthscale = Prior.log_normal(max(median - gap / 2, gap / 10), 0.55, shift=gap / 2)
            if spline:
                lengthscale = Prior.log_normal(median * 0.8, 0.4)
            yield self._per_tf("lengthscale", "time", lengthscale, floor=0.05)
        if spline and not settings.period:
            # A late TF and a shared delay look alike. Both are free, so that the timing has their joint width.
            yield self._per_tf(
                "latency", "time", Prior.log_normal(self.first_gap / 6, 1.9, shift=spline.grid.edges[1] / 2)
            )
        if spline and settings.latent_start is None:
            yield self._per_tf("start_level", unit, Prior.normal(level, size), positive=False)

    def _rates(self) -> Iterator[Parameter]:
        count, factors = len(self.targets), []
        measured = self._measured_decays()
        known = np.isfinite(measured)
        if self.spline:
            # Many independent priors would pin the average decay and delay, and with them the timing.
            yield _shared("shared_decay", 1, 0.7)
            factors.append(Factor("shared_decay", where=~known))
        if self.settings.half_lives is not None:
            # Measured half-lives differ between methods by a factor, and between replicates by about 0.4.
            yield _shared("half_life_scale", 1, 0.7)
            factors.append(Factor("half_life_scale", power=-1, where=known))
        decays = [Prior.log_normal(x, 0.4) if np.isfinite(x) else self.usual_decay for x in measured]
        yield self._per_target("decay", "1/time", decays, *factors)
        for name in self.motif.rates:
            yield Parameter(name, "1/time", [self.usual_decay])
        if self.spline:
            # A sum, so that late targets do not lengthen the delay of prompt ones. Both parts are bounded, or a
            # late TF would pass for an early one, and a gene could follow an earlier pulse by waiting.
            delay = Prior.below(self.half_life, self.first_gap / 4, 2.0)
            yield Parameter("shared_delay", "time", [delay], hyper=True)
            yield _shared("shared_lag", 1, 1.5)
            lags = [Prior.below(2 * self.half_life, self.half_life / 15, 1.1)] * count
            yield self._per_target(
                "delay", "time", lags, Factor("shared_lag"), location="shared_delay", may_be_zero=True
            )

    def _measured_decays(self) -> np.ndarray:
        half_lives, targets = self.settings.half_lives, self.design.targets
        if half_lives is None:
            return np.full(len(targets), np.nan)
        given = pd.to_numeric(pd.Series(half_lives), errors="coerce")
        measured = given[given.index.isin(targets) & pd.Series(half_lives).notna()]
        if measured.empty:
            raise InputError("`half_lives` names none of the targets. Give a dict or Series by gene name.")
        wrong = measured[~(measured > 0) | np.isinf(measured) | measured.index.duplicated()]
        if len(wrong):
            raise InputError(
                f"`half_lives` needs one positive number for {wrong.index[0]}. Mend it or leave it out."
            )
        return math.log(2) / measured.reindex(targets).to_numpy(float)

    def _transcription(self) -> Iterator[Parameter]:
        """Basal and sensitivity grow with decay along a ridge, so their priors are on the ratios to it."""
        design, motif = self.design, self.motif
        levels = self.levels(self.mrna)[: len(self.targets)]
        yield self._per_target("basal", "value/time", levels, Factor("decay"), positive=False)

        scales = self.mrna.scale[design.link_gene] / (self.mrna.scale[-1] if motif.rates else 1.0)
        pairs = list(zip(scales, design.link_sign, strict=True))
        factors = [Factor("decay", self.slow_rate, entries=design.link_gene if len(design.tfs) > 1 else None)]
        factors += [Factor(name, self.slow_rate) for name in motif.rates]
        if self.spline:
            bounded = 1 if motif.response is None else 4  # a saturating response moves less than the GP
            gains = [Prior.signed(0.15 * bounded * scale, 1.5 * sign, 1.3) for scale, sign in pairs]
            yield _shared("shared_sensitivity", 1, 0.8)
            factors.append(Factor("shared_sensitivity"))
        elif motif.response is None:
            gains = [Prior.signed(0.35 * scale, 2.0 * sign, 1.7) for scale, sign in pairs]
        else:
            gains = [Prior.log_normal(4 * scale * sign, 1.0) for scale, sign in pairs]
        yield self._per_link("sensitivity", "value/time", gains, *factors, positive=False)

        for name, given in motif.parameters:
            if _RESERVED.fullmatch(name):
                raise InputError(
                    f"The response's {name!r} has the name of one of the model's own. Rename it."
                )
            prior = read_prior(given, name, positive=False)
            positive = isinstance(prior, Prior) and prior.down == 0
            yield self._per_link(name, "", [prior] * len(pairs), positive=positive)
        if self.settings.initial == "free":
            transients = [Prior.normal(0, 3 * sd) for sd in self.mrna.scale[self.targets]]
            yield self._per_target("transient", "value", transients, positive=False)

    def levels(self, layer: Layer) -> list[Prior]:
        """The level without the TF. It is positive, but in a cascade or where the values go well below zero."""
        lowest, timeline = np.nanmin(layer.normalised, axis=1), self.design.timeline
        usual = layer.first_level if timeline.start_is_sampled or not self.spline else lowest
        priors = []
        for first, low, mean, sd in zip(
            layer.mean if timeline.period else usual, lowest, layer.mean, layer.scale, strict=True
        ):
            if self.spline and self.motif.rates:
                # Part of the TF's mRNA may be background. The level must be free to cancel what that would add.
                resting = self.mrna.first_level[-1] / self.mrna.scale[-1]
                priors.append(Prior.normal(first, 3 * sd * math.hypot(1, resting)))
            elif mean < sd / 2 and low < 0:
                priors.append(Prior.normal(first, 3 * sd))
            elif self.motif.response is None:
                priors.append(Prior.log_normal(max(first, mean / 10), 1.0))
            else:
                priors.append(Prior.log_normal(max(low, mean / 10) / 2, 1.0))
        return priors

    def _calibration(self, layer: Layer) -> Iterator[Parameter]:
        """Another assay has its own baseline and scale."""
        if layer.assay == NASCENT:
            if self.spline:
                # Introns and chromatin-bound RNA linger, and without this the TF would come out late.
                yield Parameter("nascent_age", "", [Prior.below(1, 0.25, 1.8)])
            baselines = self.levels(layer)
            sizes = self.mrna.scale[pd.Index(self.design.genes).get_indexer(layer.rows)]
        else:
            baselines = [Prior.normal(*pair) for pair in zip(layer.first_level, 3 * layer.scale, strict=True)]
            typical = self.mrna.scale[-1] / (5 * self.slow_rate) if self.motif.rates else 1.0
            sizes = np.full(len(layer.rows), typical)
        yield self._per_row(layer, "baseline", "value", baselines, positive=False)
        yield self._per_row(layer, "scale", "", [Prior.log_normal(x, 1.2) for x in layer.scale / sizes])

    def _noise(self, layer: Layer) -> Iterator[Parameter]:
        """An SD for Gaussian values, else a coefficient of variation."""
        gaussian, known = layer.kind == "gaussian", bool(np.all(layer.sd > 0))
        typical = 0.15 if known or not gaussian or layer.assay == MEASURED else 0.3
        medians = typical * (layer.scale if gaussian else np.ones_like(layer.scale))
        choice = self.settings.noise_model if layer.assay.of_genes else "gene"
        own, shared = {"pooled": (0.5, 0.9), "shared": (0.0, 1.0), "gene": (1.0, 0.0)}[choice]
        # x(0) has no variance from the GP, so without a floor the likelihood has no maximum.
        floor, name = (1e-3 if known else 1e-2) / typical, f"{layer.assay.prefix}shared_noise"
        factors = [Factor(name)] if shared else []
        yield _shared(name, 1, shared, floor=floor)  # it is dropped if nothing uses it
        priors = [Prior.log_normal(median, own) for median in medians]
        options = {"floor": floor * (not shared), "random_effect": bool(shared), "may_be_zero": True}
        yield self._per_row(layer, "noise", "value" if gaussian else "CV", priors, *factors, **options)

    def _offsets(self, layer: Layer) -> Iterator[Parameter]:
        prefix, effects, gaussian = layer.assay.prefix, layer.offsets.matrix.columns, layer.kind == "gaussian"
        options: dict[str, Any] = {"positive": False, "random_effect": True, "neutral": 0.0}
        if len(effects):
            sds = np.outer(layer.scale if gaussian else np.ones_like(layer.scale), layer.offsets.prior_sd)
            labels = [f"{gene}:{effect}" for gene in layer.rows for effect in effects]
            genes = np.repeat(pd.Index(self.design.genes).get_indexer(layer.rows), len(effects))
            priors, unit = [Prior.normal(0, sd) for sd in sds.ravel()], "value" if gaussian else "log"
            yield Parameter(f"{prefix}offset", unit, priors, f"{prefix}gene_effect", labels, genes, **options)
        if self.spline and layer.assay.of_genes and self.settings.offsets is not False:
            names, spread = layer.data.samples.index.tolist(), f"{prefix}sample_error_sd"
            # Only replicates can tell such errors from the TF. Without them, a free SD would swallow the response.
            replicated = len(np.unique(layer.cell)) < len(layer.cell)
            factors = (Factor(f"{prefix}shared_noise"),) * (self.settings.noise_model != "gene")
            yield _shared(spread, 0.4 * (0.3 if gaussian else 0.15), 0.3 * replicated, factors=factors)
            labelled = f"{prefix}sample_name", names, np.full(len(names), -1), (Factor(spread),)
            priors = [Prior.normal(0, 1)] * len(names)
            yield Parameter(
                f"{prefix}sample_error", "gene SD" if gaussian else "log", priors, *labelled, **options
            )

    def _departures(self, layer: Layer) -> Iterator[Parameter]:
        """The SD of what moves a gene besides the TF. At the end of its tail lies a wrong target."""
        shared = f"{layer.assay.prefix}shared_departure"
        # Misfit too small to see in one gene is still shared by many, so this has a floor.
        yield Parameter(shared, "", [Prior.log_normal(0.1, 1.0, shift=0.1)], hyper=True)
        priors = [Prior.log_normal(sd, 0.9) for sd in layer.scale]
        parameter = self._per_row(layer, "departure", "value", priors, Factor(shared), may_be_zero=True)
        if layer.assay != MRNA:
            yield parameter
            return
        yield replace(
            parameter,
            priors=priors[: len(self.targets)],
            dim="gene",
            labels=self.design.targets,
            genes=self.targets,
        )
        if not self.settings.period:
            # Relative to the departure, and bounded, or a TF that stays on would pass for genes out of balance.
            yield Parameter("transient_sd", "", [Prior.below(1.5, 0.3, 1.4)], may_be_zero=True)
        if others := self.design.timeline.own_start:
            spreads = [Prior.log_normal(0.1, 1.2)] * len(others)
            yield Parameter("baseline_sd", "", spreads, "other_condition", others, np.full(len(others), -1))


def with_one_noise(defaults: list[Parameter], settings: Settings) -> tuple[list[Parameter], Settings]:
    """Under noise_model="shared", the user's prior of `noise` is that of one value for all genes."""
    given = settings.priors.get("noise")
    if settings.noise_model != "shared" or given is None or isinstance(given, Mapping | pd.Series):
        return defaults, settings
    priors = {"shared_noise" if name == "noise" else name: prior for name, prior in settings.priors.items()}
    one = Prior.log_normal(1, 0)
    defaults = [replace(p, priors=[one] * len(p.priors)) if p.name == "noise" else p for p in defaults]
    return defaults, replace(settings, priors=priors)
