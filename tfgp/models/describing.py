"""A model in words: its equations, and its priors in the user's units."""

from tfgp.models.observation import OBSERVATIONS
from tfgp.models.priors import NotLoaded, Prior
from tfgp.models.problem import Problem
from tfgp.models.table import Entry

_MOST_LINES = 8
_KERNELS = {
    "se": "amplitude² exp(-(t - t')²/lengthscale²)",
    "matern32": "amplitude² Matérn-3/2(|t - t'|/lengthscale)",
    "matern52": "amplitude² Matérn-5/2(|t - t'|/lengthscale)",
    "mlp": "amplitude² arcsine kernel(weight_variance, bias_variance, centre)",
}
_STARTS = {
    "steady": "at rest",
    "basal": "x = basal/decay",
    "free": "x = basal/decay + transient",
}


def unit_of(unit: str, time_unit: str | None) -> str:
    return unit.replace("time", time_unit or "time")


def describe(name: str, problem: Problem) -> str:
    design, settings, table = problem.design, problem.settings, problem.table
    gp = "y" if problem.form.cascade else "f"
    pin = "" if settings.latent_start is None else f"; {gp} = {settings.latent_start:g}"
    lines = [
        f"{name} model of {', '.join(design.tfs)}: {len(design.targets)} targets, {len(design.value)} "
        f"observations, {len(design.curves)} latent curve{'s' * (len(design.curves) > 1)}",
        *(f"  {line}" for line in problem.motif.equations.splitlines()),
        f"  {gp} ~ GP(0, {_KERNELS[settings.kernel]})",
        f"  value ~ {OBSERVATIONS[design.data.kind].description}",
        f"  at time {design.start:g}: {_STARTS[settings.initial]}{pin}"
        + (f" in {design.reference}" if pin and design.offsets.conditions else ""),
    ]
    if design.links.dropped:
        lines.append(f"  {design.links.dropped} listed targets are absent or not expressed, and left out")
    lines.append("Priors:")
    for parameter in table.parameters.values():
        entries, unit = table.of(parameter.name), unit_of(parameter.unit, design.data.time_unit)
        texts = [_prior_text(entry) + (f"  [{unit}]" if unit else "") for entry in entries]
        if len(set(texts)) == 1:
            lines.append(f"  {parameter.name} {texts[0]}")
            continue
        lines += [f"  {entry.name} {text}" for entry, text in zip(entries[:_MOST_LINES], texts, strict=False)]
        if len(entries) > _MOST_LINES:
            lines.append(f"  and {len(entries) - _MOST_LINES} more of {parameter.name}")
    return "\n".join(lines)


def _prior_text(entry: Entry) -> str:
    prior = entry.prior
    if isinstance(prior, NotLoaded):
        return "~ your own distribution (not loaded)"
    if not isinstance(prior, Prior):
        from pymc.printing import str_for_dist

        return "~ " + str_for_dist(prior).rpartition("~")[2].strip()
    if entry.is_fixed:
        return f"= {prior}"
    rates = entry.parameter.times_rates if entry.is_default else []
    factors = "".join(f"({rate} + {shift:.3g}) × " if shift else f"{rate} × " for rate, shift in rates)
    return f"~ {factors}{prior}" + (", shared between genes" if prior.shared and entry.gene >= 0 else "")
