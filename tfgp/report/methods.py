"""What was done, as a paragraph for a paper's methods."""

from tfgp import __version__
from tfgp.genome.overlap import CALLED_FDR
from tfgp.genome.screen_result import ScreenResult
from tfgp.genome.screen_table import LEADING_TARGETS
from tfgp.models.linear import LINEAR
from tfgp.results.posterior import Posterior
from tfgp.wording import counted, listed

METHOD_NAMES = {
    "nuts": "the No-U-Turn sampler (NUTS)",
    "laplace": "a Laplace approximation",
    "map-laplace": "the MAP-Laplace approximation",
    "variational": "Gaussian variational inference",
    "ml": "maximum marginal likelihood",
}
_KERNELS = {"se": "squared-exponential", "matern32": "Matérn-3/2", "matern52": "Matérn-5/2", "mlp": "arcsine"}
_NOISE = {
    "gaussian": "Measurement noise was Gaussian.",
    "counts": "Counts were negative binomial, with a size factor for each sample.",
    "normalised": "Measurement noise was Gaussian, and grew with the level of expression.",
}
_WEIGHTED_COUNTS = (
    "Counts had a size factor for each sample, and Gaussian errors with the negative binomial's variance."
)
_REAL_BIOLOGY = (
    "Each target responded after its own delay and could depart from the TF through an input of its own, and the "
    "process ran on a clock that follows the sampling design."
)
_EVIDENCE = {
    "nascent": "Nascent RNA was fitted as transcription before the delay and the decay, at its own scale.",
    "measured": "Direct measurements of the TF were fitted with their own baseline, scale and noise.",
}
_UNIT_SCALE = "Activity whose scale the data do not determine is reported at unit root mean square."


def methods_paragraph(fit: Posterior) -> str:
    spec = fit.spec
    design, settings = spec.design, spec.settings
    sentences = [
        f"The activity of {listed(design.tfs, 12)} was inferred from {counted(len(design.targets), 'target gene')} "
        f"in {counted(len(design.data.samples), 'sample')} with tfgp {__version__}.",
        f"With x a target's mRNA, the equations were {' and '.join(spec.motif.equations.splitlines())}, under a "
        f"Gaussian-process prior ({_KERNELS[settings.kernel]} kernel) on "
        f"{'the mRNA y of the TF' if spec.motif.rates else 'f'}.",
    ]
    if not settings.paper:
        sentences += [_REAL_BIOLOGY, *design.timeline.assumptions()]
    sentences += [_EVIDENCE[layer.assay.name] for layer in design.layers[1:]]
    if len(design.curves) > 1:
        unit = "replicate" if settings.replicates == "separate" else "condition"
        sentences.append(f"Each {unit} had its own activity, and all shared the kinetic parameters.")
    sentences.append(
        _WEIGHTED_COUNTS if design.data.kind == "counts" and not settings.paper else _NOISE[design.data.kind]
    )
    if (design.mrna.sd > 0).any():
        sentences.append("It included the measured SD of each value.")
    if kinds := dict.fromkeys(map(_offset_kind, design.mrna.offsets.matrix.columns)):
        sentences.append(f"Each gene had offsets for {listed(kinds)}.")
    if settings.half_lives is not None:
        sentences.append("Measured half-lives informed the priors of the decay rates.")
    if (isinstance(settings.offsets, str) or not settings.paper) and fit.method != "ml":
        sentences.append("A shrinkage prior allowed listed targets not to respond.")
    if spec.normalised.any():
        sentences.append(_UNIT_SCALE)
    return " ".join([*sentences, _inference(fit)])


def screen_methods(screen: ScreenResult) -> str:
    comparison, data = screen.comparison, screen.comparison.data
    against = "its mean over the cycle" if comparison.is_rhythm else "the start of each condition"
    change = f"difference between {' and '.join(comparison.contrast)}" if comparison.contrast else None
    matched = "number, signs and expression"
    sentences = [
        f"The regulons of {counted(len(screen.table), 'TF')} were screened in {counted(len(data.samples), 'sample')} "
        f"with tfgp {__version__} (seed {screen.seed}).",
        f"Each gene's {change or f'change from {against}'} was taken at every sampling time"
        f"{', on a log scale' if screen.logged else ''}, without any offsets of replicate series, batches and "
        "technical factors, and less that of the usual gene of like expression.",
        f"The signed mean of each regulon was compared with those of random regulons of the same {matched}.",
        "TFs that were not expressed were left out. A TF was called if the targets that it shared with no other "
        f"called TF were significant at a false discovery rate of {CALLED_FDR:.0%} (Benjamini and Hochberg).",
        f"Its activity f was then inferred from the mRNA x of the targets with the largest part in that test (at most "
        f"{LEADING_TARGETS}) by the equations {LINEAR.equations}, under a "
        f"Gaussian-process prior ({_KERNELS[comparison.settings.kernel]} kernel) and {METHOD_NAMES['laplace']}.",
        _REAL_BIOLOGY,
        "The delay that targets share had a narrow prior; the intervals of times allow for a wider one.",
        *comparison.timeline.assumptions(),
        "Activities are at unit root mean square. Estimates are posterior medians with central 95% intervals.",
    ]
    return " ".join(sentences)


def _offset_kind(effect: str) -> str:
    kinds = {"condition ": "conditions", "batch ": "batches", "factor_": "estimated technical factors"}
    if effect.endswith((" trend", " bend")):
        return "smooth drift"
    return next((kind for prefix, kind in kinds.items() if effect.startswith(prefix)), "replicate series")


def _inference(fit: Posterior) -> str:
    sizes = fit.idata["posterior"].sizes
    opening = f"The model was fitted by {METHOD_NAMES[fit.method]} with seed {fit.seed}"
    if fit.method == "ml":
        return f"{opening}. Bands hold 95% of the curve's posterior at the estimated parameters."
    if state := fit.convergence:
        detail = (
            f"{counted(sizes['chain'], 'chain')} of {sizes['draw']:,} draws, "
            f"{counted(state.divergences, 'divergence')}, "
            f"R-hat at most {state.rhat:.3f}, effective sample size at least {state.ess:,.0f}"
        )
    elif "resampled_ess" in fit.facts:
        detail = f"importance resampled, effective sample size {fit.facts['resampled_ess']:,.0f}"
    else:
        pareto_k = "" if fit.pareto_k is None else f", Pareto k {fit.pareto_k:.2f}"
        detail = counted(sizes["draw"], "draw") + pareto_k
    return f"{opening} ({detail}). Estimates are posterior medians with central 95% intervals."
