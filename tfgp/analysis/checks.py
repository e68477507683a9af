"""`fit.check()`: whether the method worked. docs/results.md gives each code and its threshold."""

from collections.abc import Iterator

import pandas as pd

from tfgp.analysis import model_checks
from tfgp.analysis.model_checks import Finding
from tfgp.results.importance import USABLE_K, activity_shift
from tfgp.results.posterior import Posterior

_POOR_SHIFT = 0.5  # in SDs of the activity, as in `compare`
_DOUBTFUL_MISMATCH, _POOR_MISMATCH = 2.5, 5.0


def check(fit: Posterior) -> pd.DataFrame:
    findings = [
        *_sampler(fit),
        *_method(fit),
        *_approximation(fit),
        *_optimiser(fit),
        *_limits(fit),
        *model_checks.findings(fit),
    ]
    findings.sort(key=lambda finding: finding.severity != "serious")
    return pd.DataFrame(findings, columns=list(Finding._fields), dtype=str)


def _sampler(fit: Posterior) -> Iterator[Finding]:
    if (state := fit.convergence) and state.marginal:
        yield Finding(
            "sampler",
            "serious" if state.failed else "note",
            "",
            f"NUTS {'has not converged' if state.failed else 'is short of its usual standard'}: "
            f"{state.divergences} divergences, R-hat up to {state.rhat:.3f}, and {state.ess:.0f} effective draws "
            f"of {state.slowest}. Fit again with more `draws` and `tune`"
            + (
                " and a higher `target_accept`, such as 0.95."
                if state.divergences
                else ", or with tighter `priors`."
            ),
        )


def _method(fit: Posterior) -> Iterator[Finding]:
    size = sum(int((~parameter.is_fixed).sum()) for parameter in fit.parameters.values())
    if fit.method == "ml" and size:
        message = (
            "The band holds the parameters at their estimates, so it is too narrow. Publish one from NUTS."
        )
        yield Finding("point_estimate", "note", "", message)
    elif fit.method != "nuts" and fit.spec.motif.response is not None and size:
        message = "With a non-linear response this method's band may be too narrow. Publish one from NUTS."
        yield Finding("rough_method", "note", "", message)


def _approximation(fit: Posterior) -> Iterator[Finding]:
    """Serious if the exact posterior is seen to differ in the activity; a note if that cannot be ruled out."""
    advice = "Before you publish, fit by NUTS and use tfgp.compare."
    mismatch, shift = fit.facts.get("mismatch", 0), activity_shift(fit.idata, fit.has_positive_activity) or 0
    if shift > _POOR_SHIFT:
        message = (
            f"The band is misplaced: weighing its draws by the exact posterior moves it by {shift:.1f} SDs."
        )
        yield Finding("approximation", "serious", "", f"{message} Fit by NUTS.")
    elif mismatch > _POOR_MISMATCH:
        message = f"The approximation misses the curve's log likelihood by {mismatch:.1f}, so the band may be wrong."
        yield Finding("approximation", "serious", "", f"{message} Fit by NUTS.")
    elif mismatch > _DOUBTFUL_MISMATCH:
        message = f"The approximation is unverified: it misses the curve's log likelihood by {mismatch:.1f}."
        yield Finding("unverified", "note", "", f"{message} {advice}")
    elif (k := fit.pareto_k) is not None and k > USABLE_K:
        message = f"The approximation is unverified: Pareto k is {k:.2f}, above {USABLE_K}."
        yield Finding("unverified", "note", "", f"{message} {advice}")


def _optimiser(fit: Posterior) -> Iterator[Finding]:
    problems = {
        "optimiser_converged": "The optimiser did not converge. Try more `starts`, or fit by NUTS.",
        "newton_converged": "Newton's method did not converge on the latent curve. Fit by NUTS.",
        "mode_trusted": "The latent curve has a flat or second mode here, so the Laplace approximation "
        "overstates the likelihood. Fix `amplitude`, or fit by NUTS.",
    }
    for fact, message in problems.items():
        if not fit.facts.get(fact, True):
            yield Finding("optimiser", "serious", "", message)
    if (error := fit.facts.get("discretisation_error", 0)) > 0.05:
        yield Finding(
            "resolution",
            "serious" if error > 0.5 else "note",
            "",
            f"A finer time grid moves the log likelihood of some draws by {error:.2g}. Use a smoother `kernel`, "
            "or a prior that keeps the lengthscale longer.",
        )


def _limits(fit: Posterior) -> Iterator[Finding]:
    """Values that maximum likelihood does not hold in place."""
    limits = fit.facts.get("limits", {})
    for parameter in fit.parameters.values():
        for name, index in zip(parameter.entry_names, parameter.genes, strict=True):
            if not (limit := limits.get(name)):
                continue
            gene = fit.design.genes[index] if index >= 0 else ""
            if parameter.name == "noise":
                harmless = bool((fit.design.mrna.sd > 0).all())
                cure = (
                    "The known sd explains the scatter."
                    if harmless
                    else "The band is too narrow; fit by NUTS."
                )
                yield Finding(
                    limit, "note" if harmless else "serious", gene, f"{name} has run to its floor. {cure}"
                )
            else:
                where = (
                    "sits on a bound of the search"
                    if limit == "bound"
                    else "lies on a ridge of the likelihood"
                )
                message = f"{name} {where}, so its value is not an estimate. Fix it, or use priors and NUTS."
                yield Finding(limit, "serious", gene, message)
