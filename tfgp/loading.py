"""Open a saved fit. Nothing in the file is run as code."""

import json
from os import PathLike

from tfgp.errors import InputError
from tfgp.fit import Fit
from tfgp.model import MOTIFS, Model
from tfgp.results import format1
from tfgp.results.saving import read_file, same_tables, settings_from_json, tables


def load(path: str | PathLike, model: Model | None = None) -> Fit:
    """Open a fit that `fit.save` or `tfgp fit` wrote.

    Args:
        path: the .nc file.
        model: the same model, built again. The file holds no code, so your own response, PyMC distributions and
            added terms come back only this way. The draws open without them.

    Example:
        >>> tfgp.load(fit.save("fit.nc")).timing()
    """
    version, tree, saved, data = read_file(path)
    if version == 1:
        saved["settings"] = format1.settings(saved["settings"])
    if model is None:
        if saved["motif"] not in MOTIFS:
            raise InputError(
                f"{path} is a fit of your own class {saved['motif']}, which is not saved in the file. Build the "
                "model again and use tfgp.load(path, model=model)."
            )
        model = MOTIFS[saved["motif"]](**data, **settings_from_json(saved["settings"]))
    else:
        if version == 1:
            model = model.with_settings(**{k: saved["settings"][k] for k in ("paper", "kernel", "offsets")})
        if json.loads(tree.attrs["facts"])["method"] == "ml":
            model = model.without_priors()
        if not same_tables(tables(model.spec), data) or model.description() != saved:
            raise InputError(
                f"`model` differs in its data or settings from the one that {path} was fitted with."
            )
    return Fit(model, format1.migrate(tree, model.spec) if version == 1 else tree)
