"""Open a saved fit. Nothing in the file is run as code."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from tfgp.errors import InputError
from tfgp.fit import Fit
from tfgp.models import MOTIFS, Model
from tfgp.models.basis import Resolution
from tfgp.saving import FORMAT, data_from_dataset, model_to_json, settings_from_json


def load(path: str | PathLike, model: Model | None = None) -> Fit:
    """A fit that `fit.save` wrote.

    Your own response or PyMC distributions are not in the file. The draws open without them; for what needs
    them, build the model again and pass it as `model`.
    """
    if not Path(path).expanduser().is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    try:
        tree = xr.load_datatree(Path(path).expanduser(), engine="h5netcdf")
    except OSError as error:
        raise InputError(f"{path} is not a saved fit, or it is damaged: {error}") from error
    version = tree.attrs.pop("tfgp_format", None)
    if version is None:
        raise InputError(f"{path} is a netCDF file but not a saved fit. Write one with `fit.save`.")
    if version > FORMAT:
        raise InputError(
            f"{path} was saved by tfgp {tree.attrs['tfgp_version']}, in a newer format. Upgrade tfgp."
        )
    saved, data = json.loads(tree.attrs.pop("model")), data_from_dataset(tree["data"].to_dataset())
    facts = json.loads(tree.attrs["facts"])
    if model is None:
        if saved["motif"] not in MOTIFS:
            raise InputError(
                f"{path} is a fit of your own class {saved['motif']}, which is not saved in the file. Build the "
                "model again and use tfgp.load(path, model=model)."
            )
        model = MOTIFS[saved["motif"]](data, **settings_from_json(saved))
    else:
        if facts["method"] == "ml":
            model = model.with_problem(model.problem.without_priors())
        same_data = np.array_equal(model.data.matrix, data.matrix, equal_nan=True)
        if not same_data or model_to_json(model) != saved:
            raise InputError(
                f"`model` differs in its data or settings from the one that {path} was fitted with."
            )
    problem = model.problem.at(Resolution(**facts["resolution"]))
    shapes = tree["latent"]["weights"].shape[2:], tree["latent"].sizes["entry"]
    if shapes != (problem.weights_shape, len(problem.table.entries)):
        raise InputError(
            f"The draws in {path} do not belong to its model, so the file was altered. Fit again."
        )
    return Fit(model.with_problem(problem), tree.drop_nodes("data"))
