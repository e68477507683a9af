"""A fit as one netCDF file: its `DataTree`, with the data in the group `data` and the settings as JSON."""

import json
from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from pytensor.graph import Variable

from tfgp import __version__
from tfgp.data import TimeCourse
from tfgp.files import replacing
from tfgp.models.priors import NotLoaded

if TYPE_CHECKING:
    from tfgp.models import Model

FORMAT = 1
_OWN_CODE = "__own_code__"


def save(model: "Model", idata: xr.DataTree, path: str | PathLike) -> Path:
    tree = idata.copy()
    tree["data"] = _data_to_dataset(model.data)
    tree.attrs |= {
        "tfgp_format": FORMAT,
        "tfgp_version": __version__,
        "model": json.dumps(model_to_json(model)),
    }
    with replacing(path) as draft:
        tree.to_netcdf(draft, engine="h5netcdf")
    return Path(path)


def model_to_json(model: "Model") -> dict[str, Any]:
    settings = {f.name: getattr(model.settings, f.name) for f in fields(model.settings)}
    links = model.problem.design.links
    settings["targets"] = links.table.to_dict("list") if links.doubtful else links.targets
    settings["tf"] = links.tfs
    if settings["half_lives"] is not None:
        measured = pd.Series(settings["half_lives"]).dropna()
        settings["half_lives"] = measured[measured.index.isin(links.targets)]
    name, arguments = model.saved_as()
    return {
        "motif": name,
        "settings": {key: _plain(value, key) for key, value in (settings | arguments).items()},
    }


def settings_from_json(saved: Mapping[str, Any]) -> dict[str, Any]:
    settings = _restored(saved["settings"])
    if isinstance(settings["targets"], dict):
        settings["targets"] = pd.DataFrame(settings["targets"])
    return settings


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return NotLoaded(value[_OWN_CODE]) if _OWN_CODE in value else {k: _restored(v) for k, v in value.items()}


def _plain(value: Any, argument: str) -> Any:
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item, argument) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, argument) for item in value]
    if isinstance(value, Variable) or callable(value):
        return {_OWN_CODE: f"`{argument}`"}
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def _data_to_dataset(data: TimeCourse) -> xr.Dataset:
    tables = {"matrix": data.matrix} | ({} if data.sd is None else {"sd": data.sd})
    description = {
        "genes": data.genes,
        "sample_names": data.samples.index.tolist(),
        "samples": data.samples.to_dict("list"),
        "kind": data.kind,
        "time_unit": data.time_unit,
        "notes": data.notes,
    }
    arrays = {name: (("data_gene", "data_sample"), table.to_numpy()) for name, table in tables.items()}
    return xr.Dataset(arrays, attrs={"description": json.dumps(description)})


def data_from_dataset(dataset: xr.Dataset) -> TimeCourse:
    saved = json.loads(dataset.attrs["description"])
    tables = {
        name: pd.DataFrame(x.to_numpy(), saved["genes"], saved["sample_names"]) for name, x in dataset.items()
    }
    samples = pd.DataFrame(saved["samples"], saved["sample_names"])
    return TimeCourse(
        tables["matrix"], samples, saved["kind"], tables.get("sd"), saved["time_unit"], tuple(saved["notes"])
    )
