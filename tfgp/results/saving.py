"""A fit as one netCDF file: its `DataTree`, its data, its settings as JSON and a checksum of them all."""

import json
from collections.abc import Mapping
from dataclasses import fields
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pytensor.graph import Variable

from tfgp import __version__
from tfgp.data import TimeCourse
from tfgp.errors import InputError
from tfgp.files import replacing
from tfgp.models.priors import NotLoaded
from tfgp.models.specification import Specification

FORMAT = 2
_OWN_CODE = "__own_code__"


def save(spec: Specification, idata: xr.DataTree, description: dict[str, Any], path: str | PathLike) -> Path:
    tree = idata.copy()
    for name, data in tables(spec).items():
        tree[name] = _to_dataset(data)
    tree.attrs |= {"tfgp_format": FORMAT, "tfgp_version": __version__, "model": json.dumps(description)}
    tree.attrs["checksum"] = _checksum(tree)
    with replacing(path) as draft:
        # HDF5 crashes the process if the disk fills up under it, so it writes to memory.
        draft.write_bytes(tree.to_netcdf(engine="h5netcdf"))
    return Path(path)


def read_file(path: str | PathLike) -> tuple[int, xr.DataTree, dict[str, Any], dict[str, TimeCourse]]:
    """The format, the draws, the model's description and its `tables`."""
    if not Path(path).expanduser().is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    try:
        tree = xr.load_datatree(Path(path).expanduser(), engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not a saved fit, or it is damaged: {error}") from error
    if (version := tree.attrs.get("tfgp_format")) is None:
        raise InputError(f"{path} is a netCDF file but not a saved fit. Write one with `fit.save`.")
    if version > FORMAT:
        raise InputError(
            f"{path} was saved by tfgp {tree.attrs['tfgp_version']}, in a newer format. Upgrade tfgp."
        )
    if version > 1 and tree.attrs.get("checksum") != _checksum(tree):
        raise InputError(f"{path} is damaged, or was altered after it was saved. Use a copy, or fit again.")
    data = {
        name: _from_dataset(tree[name].to_dataset())
        for name in ("data", "nascent", "measured")
        if name in tree
    }
    description, tree = json.loads(tree.attrs["model"]), tree.drop_nodes(list(data))
    tree.attrs = {"facts": tree.attrs["facts"]}
    return int(version), tree, description, data


def _checksum(tree: xr.DataTree) -> str:
    digest = sha256(f"{tree.attrs.get('facts')} {tree.attrs.get('model')}".encode())
    for path, node in sorted(tree.children.items()):
        digest.update(f"{path} {node.attrs.get('description')} {node.attrs.get('order')}".encode())
        for name, variable in sorted(node.variables.items()):
            values = variable.to_numpy()
            if values.dtype.kind in "OUT":
                digest.update(repr([name, [str(x) for x in values.ravel()]]).encode())
            else:
                digest.update(
                    repr([name, values.shape]).encode() + np.nan_to_num(values.astype(float)).tobytes()
                )
    return digest.hexdigest()


def tables(spec: Specification) -> dict[str, TimeCourse]:
    """The data, and any `nascent` and `measured`."""
    return {"data": spec.design.data} | {layer.assay.name: layer.data for layer in spec.design.layers[1:]}


def same_tables(a: Mapping[str, TimeCourse], b: Mapping[str, TimeCourse]) -> bool:
    def numbers(data: TimeCourse) -> np.ndarray:
        return np.array([table for table in (data.matrix, data.sd) if table is not None])

    return a.keys() == b.keys() and all(
        a[name].kind == b[name].kind
        and a[name].samples.to_dict("list") == b[name].samples.to_dict("list")
        and np.array_equal(numbers(a[name]), numbers(b[name]), equal_nan=True)
        for name in a
    )


def settings_to_json(spec: Specification, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments` are those that the model's class takes beside the settings."""
    settings = {f.name: getattr(spec.settings, f.name) for f in fields(spec.settings)}
    links = spec.design.links
    settings |= {
        "targets": links.table.to_dict("list") if links.from_network else links.targets,
        "tf": links.tfs,
    }
    del settings["nascent"], settings["measured"]
    if settings["half_lives"] is not None:
        measured = pd.Series(settings["half_lives"]).dropna()
        settings["half_lives"] = measured[measured.index.isin(links.targets)]
    return {key: _plain(value, key) for key, value in (settings | dict(arguments)).items()}


def settings_from_json(saved: Mapping[str, Any]) -> dict[str, Any]:
    settings = _restored(saved)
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


def _to_dataset(data: TimeCourse) -> xr.Dataset:
    tables = {"matrix": data.matrix} | ({} if data.sd is None else {"sd": data.sd})
    description = {
        "genes": data.genes,
        "sample_names": data.samples.index.tolist(),
        "samples": data.samples.to_dict("list"),
        "kind": data.kind,
        "time_unit": data.time_unit,
        "notes": data.notes,
        "aliases": dict(data.aliases),
    }
    arrays = {name: (("data_gene", "data_sample"), table.to_numpy()) for name, table in tables.items()}
    return xr.Dataset(arrays, attrs={"description": json.dumps(description)})


def _from_dataset(dataset: xr.Dataset) -> TimeCourse:
    saved = json.loads(dataset.attrs["description"])
    tables = {
        name: pd.DataFrame(x.to_numpy(), saved["genes"], saved["sample_names"]) for name, x in dataset.items()
    }
    samples = pd.DataFrame(saved["samples"], saved["sample_names"])
    return TimeCourse(
        tables["matrix"],
        samples,
        saved["kind"],
        tables.get("sd"),
        saved["time_unit"],
        tuple(saved["notes"]),
        {k: tuple(v) for k, v in saved.get("aliases", {}).items()},
    )
