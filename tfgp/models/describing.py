"""A model in words: its equations, what it assumes, and its priors in the user's units."""

from pymc.printing import str_for_dist

from tfgp.models.observations import DESCRIPTIONS
from tfgp.models.parameters import Parameter
from tfgp.models.priors import NotLoaded, Prior
from tfgp.models.specification import Specification
from tfgp.wording import counted

_MOST_LINES = 8
_KERNELS = {
    "se": "amplitude² exp(-(t - t')²/lengthscale²)",
    "matern32": "amplitude² Matérn-3/2(|t - t'|/lengthscale)",
    "matern52": "amplitude² Matérn-5/2(|t - t'|/lengthscale)",
    "mlp": "amplitude² arcsine kernel(weight_variance, bias_variance, centre)",
}
_STARTS = {"steady": "at rest", "basal": "x = basal/decay", "free": "x = basal/decay + transient"}


def unit_of(unit: str, time_unit: str | None) -> str:
    return unit.replace("time", time_unit or "time")


def describe(name: str, spec: Specification) -> str:
    design, settings, gp = spec.design, spec.settings, spec.motif.latent_name
    lines = [
        f"{name} model of {', '.join(design.tfs)}: {len(design.targets)} targets, {len(design.mrna.value)} "
        f"observations, {counted(len(design.curves), 'latent curve')}",
        *(f"  {line}" for line in spec.motif.equations.splitlines()),
        f"  {gp} ~ GP(0, {_KERNELS[settings.kernel]})",
        f"  value ~ {DESCRIPTIONS[design.data.kind, settings.paper]}",
    ]
    if spec.spline:
        lines.append(
            "  each gene feels the TF after its own delay, and has an input of its own, of SD departure"
        )
        if (knee := spec.spline.clock.knee) < 100 * design.span:
            lines.append(f"  the GP runs on log(1 + t/{knee:.3g}), since the samples are denser at first")
    if not settings.period:
        pin = "" if settings.latent_start is None else f"; {gp} = {settings.latent_start:g}"
        where = f" in {design.timeline.reference}" if pin and design.timeline.own_start else ""
        lines.append(f"  at time {design.start:g}: {_STARTS[settings.initial]}{pin}{where}")
    lines += [f"  {sentence}" for sentence in design.timeline.assumptions()]
    for layer in design.layers[1:]:
        prefix = layer.assay.prefix
        lines.append(
            f"  {layer.assay.name} = {prefix}baseline + {prefix}scale·{layer.assay.species}: "
            f"{counted(len(layer.value), 'value')}"
        )
    if design.links.dropped:
        lines.append(f"  {design.links.dropped} listed targets are absent or not expressed, and left out")
    lines.append("Priors:")
    for parameter in spec.parameters.values():
        unit = unit_of(parameter.unit, design.data.time_unit)
        texts = [
            _prior_text(parameter, i) + (f"  [{unit}]" if unit else "") for i in range(len(parameter.labels))
        ]
        if parameter.name == "amplitude" and spec.normalised.all():
            texts = ["= whatever gives the activity unit RMS over the samples"]
        if len(set(texts)) == 1:
            lines.append(f"  {parameter.name} {texts[0]}")
            continue
        lines += [
            f"  {entry} {text}"
            for entry, text in zip(parameter.entry_names[:_MOST_LINES], texts, strict=False)
        ]
        if len(texts) > _MOST_LINES:
            lines.append(f"  and {len(texts) - _MOST_LINES} more of {parameter.name}")
    return "\n".join(lines)


def _prior_text(parameter: Parameter, entry: int) -> str:
    prior = parameter.priors[entry]
    if isinstance(prior, NotLoaded):
        return "~ your own distribution (not loaded)"
    if not isinstance(prior, Prior):
        return "~ " + str_for_dist(prior).rpartition("~")[2].strip()
    factors = "".join(f"{factor} × " for factor in parameter.factors if parameter.uses(factor)[entry])
    location = f"{parameter.location} + " if parameter.location and parameter.is_default[entry] else ""
    if prior.saturation and factors:
        return f"~ {location}{prior} with its odds times {factors.removesuffix(' × ')}"
    return f"{'~' if prior.spread else '='} {location}{factors}{prior}"
