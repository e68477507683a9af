"""The models as users meet them."""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import cloudpickle
import pandas as pd
import pymc as pm
import xarray as xr

from tfgp import conditioning, fitting
from tfgp.analysis.predictive import prior_predictive
from tfgp.data import TimeCourse, read, read_half_lives
from tfgp.errors import FitWarning, InputError
from tfgp.fit import Fit
from tfgp.inference.target import Target
from tfgp.interrupts import interruptible
from tfgp.models.cascade import CASCADE
from tfgp.models.describing import describe
from tfgp.models.linear import LINEAR
from tfgp.models.motif import Motif
from tfgp.models.nonlinear import MICHAELIS_MENTEN, REPRESSION, own_motif
from tfgp.models.pymc_model import build
from tfgp.models.settings import Settings
from tfgp.models.specification import Specification
from tfgp.models.structure import Structure
from tfgp.ops.graphs import double_precision
from tfgp.results.saving import settings_to_json, tables
from tfgp.threads import one_blas_thread
from tfgp.wording import listed


class Model:
    """What every model shares. Make one with `Linear`, `MichaelisMenten`, `Repression`, `Cascade` or `Nonlinear`.

    Print a model to see its equations, assumptions and priors, and call `fit` to get the activity.
    """

    motif: Motif
    defaults: ClassVar[dict[str, Any]] = {}

    @double_precision()
    def __init__(self, data: Any, targets: Any = None, **settings: Any) -> None:
        """Set up the model. Only `data` is required; docs/api.md lists the rarer settings.

        Args:
            data: a `TimeCourse`, or anything that `tfgp.read` takes.
            targets: gene names, or a network as a table or file. By default every gene.
            tf: the TF's name, or several. It picks the rows of a network.
            reference: the condition in which the activity starts at zero.
            start: when the stimulus came, if not at time 0.
            measured: the TF measured directly, as a table or file of time and value.
            nascent: a `TimeCourse` of intronic or briefly labelled RNA.
            half_lives: measured mRNA half-lives by gene, as a dict, table or file.
            period: the length of a cycle, such as 24.
            fixed: parameters to hold, as in {"decay": {"CDKN1A": 0.8}}.
            priors: by their central 95% or as PyMC distributions, as in {"decay": (0.1, 2)}.
            paper: use the equations of Gao et al. (2008) exactly.
        """
        data, settings = read(data), {**self.defaults, "targets": targets, **settings}
        if settings.get("half_lives") is not None:
            settings["half_lives"] = read_half_lives(settings["half_lives"], data=data)
        for name in ("fixed", "priors"):
            if isinstance(given := settings.get(name), Mapping):
                settings[name] = {key: _by_own_names(value, data) for key, value in given.items()}
        self._use(Specification.of(data, Settings.checked(settings), self.motif))

    def _use(self, spec: Specification) -> None:
        self.spec, self.settings = spec, spec.settings
        self.data, self.targets, self.tfs = spec.design.data, spec.design.targets, spec.design.tfs

    @cached_property
    def _built(self) -> tuple[pm.Model, Structure]:
        return build(self.spec)

    @property
    def pymc(self) -> pm.Model:
        """The model itself. Terms that you add to it, inside `with model.pymc:`, count in every later `fit`."""
        return self._built[0]

    def fit(self, method: str = "nuts", seed: int | None = None, **options: Any) -> Fit:
        """Infer the activity and the targets' parameters. Serious findings of `fit.check()` are warned of.

        Args:
            method: "nuts" for what you publish, and "laplace" to explore a regulon in seconds. "map-laplace" and
                "ml" are the paper's methods, and there is "variational".
            seed: one seed gives one result.
            draws: how many, in each chain for NUTS. By default NUTS goes on until it has converged.
            progress: whether to show bars.
            chains, cores, tune, target_accept: for NUTS. docs/api.md lists the rarer options.

        Example:
            >>> model.fit("laplace", seed=1, draws=200).plot()
        """
        fitting.check_arguments(method, seed, options)
        model = self.without_priors() if method == "ml" else self
        with one_blas_thread(), interruptible():
            result = Fit(model, fitting.run(model.spec, Target(*model._built), method, seed, **options))
            findings = result.check()
        for message in findings.loc[findings["severity"] == "serious", "message"]:
            warnings.warn(message, FitWarning, stacklevel=2)
        return result

    def without_priors(self) -> Self:
        """The model that maximum likelihood fits: without `priors` and `half_lives`."""
        if (spec := self.spec.without_priors()) is self.spec:
            return self
        if "_built" in vars(self) and (added := Target(*self._built).added):
            raise InputError(
                f"Maximum likelihood leaves out `priors` and `half_lives`, and cannot carry {listed(added)} over "
                "to the model without them. Leave those arguments out, or use another method."
            )
        return self._with(spec)

    def with_settings(self, **changes: Any) -> Self:
        """A new model of the same data and motif, without any terms that were added to `pymc`."""
        current = vars(self.settings) | tables(self.spec)
        data = current.pop("data")
        return self._with(Specification.of(data, Settings.checked(current | changes), self.motif))

    def _with(self, spec: Specification) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if name != "_built"})
        other._use(spec)
        return other

    def log_marginal_likelihood(self, params: Mapping[str, Any] | None = None) -> float:
        """The density of the values with the latent curve integrated out: exactly if conjugate, else by MAP-Laplace.

        What `params` lacks comes from `fixed`.
        """
        return conditioning.log_marginal_likelihood(self.spec, params or {})

    def prior_predictive(self, draws: int = 500, seed: int | None = None) -> xr.DataTree:
        """What the model expects before it sees the data: `draws` of the parameters, activity and data.

        Returns an ArviZ DataTree, which `tfgp.plots.plot_predictive` draws.
        """
        return prior_predictive(self.spec, self.pymc, draws, seed)

    def description(self) -> dict[str, Any]:
        """The class that gives the motif, and its arguments, as they are saved."""
        name = next(cls.__name__ for cls in type(self).__mro__ if "motif" in vars(cls))
        return {"motif": name, "settings": settings_to_json(self.spec, {})}

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(vars(self))  # the standard pickle cannot hold a PyMC model, or a lambda

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def __repr__(self) -> str:
        return describe(type(self).__name__, self.spec)


def _by_own_names(value: Any, data: TimeCourse) -> Any:
    """A gene may be named by any of its IDs."""
    if not (data.aliases and isinstance(value, Mapping | pd.Series)):
        return value
    names = pd.Series([str(name) for name, _ in value.items()])
    return dict(zip(data.find_genes(names).fillna(names), (x for _, x in value.items()), strict=True))


class Linear(Model):
    """Each target's transcription is proportional to the TF's activity. Choose this model if in doubt.

    The data give the activity's shape and not its size. So unless you fix the amplitude or a sensitivity, or give it a
    prior, each draw has unit root mean square over the samples. Its sign is that under which the targets mostly move
    as listed.

    Example:
        >>> tfgp.Linear(data, targets=["G1", "G2", "G3"], tf="p53", half_lives={"G1": 2.0})
    """

    motif = LINEAR


class MichaelisMenten(Model):
    """An activator whose targets level off, each as the activity passes its own `michaelis` constant.

    The activity, exp(f), is a fold change from the start. Where every target saturates, its height is the prior's.
    """

    motif = MICHAELIS_MENTEN


class Repression(Model):
    """A repressor: its targets' transcription falls as it rises, and rises as it falls.

    The activity, exp(f), is the repressor's, as a fold change from the start.
    """

    motif = REPRESSION


class Cascade(Model):
    """A TF that is controlled by its own transcription, as in development.

    `tf` names its gene, which must be among the data. That mRNA is translated, and the protein is the activity.
    """

    motif = CASCADE
    defaults: ClassVar[dict[str, Any]] = {"latent_start": None}


class Nonlinear(Model):
    """Your own response of transcription to the Gaussian process f. Other arguments are those of `Linear`.

    Args:
        response: g(f, **parameters), an elementwise PyTensor expression.
        parameters: the prior of each of g's parameters, which every gene has: a pair that is the central 95%, or a
            PyMC distribution.
        activity: from f to what is shown, such as `pt.exp`. By default f itself is shown.

    Example:
        >>> import pytensor.tensor as pt
        >>> tfgp.Nonlinear(data, response=lambda f, power: pt.sigmoid(power * f), parameters={"power": (1, 4)})
    """

    @double_precision()
    def __init__(
        self,
        data: Any,
        targets: Any = None,
        *,
        response: Callable,
        parameters: Mapping[str, Any] | None = None,
        activity: Callable | None = None,
        **settings: Any,
    ) -> None:
        self.motif = own_motif(response, dict(parameters or {}), activity)
        super().__init__(data, targets, **settings)

    def description(self) -> dict[str, Any]:
        motif = self.motif
        own = {"response": motif.response, "parameters": dict(motif.parameters), "activity": motif.activity}
        return {"motif": "Nonlinear", "settings": settings_to_json(self.spec, own)}


MOTIFS = {cls.__name__: cls for cls in (Linear, MichaelisMenten, Repression, Cascade, Nonlinear)}
