"""From flags to data and a model."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import tfgp
from tfgp.commands.arguments import MODEL, NETWORKS, READ, SELECT, flag_of, names, with_flags
from tfgp.data import TimeCourse, datasets, match_network, read, read_half_lives, read_network
from tfgp.data.half_lives import HALF_LIFE_ROLES
from tfgp.data.network import NETWORK_ROLES
from tfgp.errors import FitWarning, InputError

if TYPE_CHECKING:
    from tfgp.model import Model

type Options = dict[str, Any]


def given(options: Options, flags: Iterable[str]) -> Options:
    return {name: options[name] for name in flags if name in options}


def read_data(options: Options) -> TimeCourse:
    """Also prints what was understood."""
    reading, selection = given(options, READ), given(options, SELECT)
    if reading.get("keep") == ["all"]:
        reading["keep"] = True
    if "size_factors" in reading:
        reading["size_factors"] = _size_factors(reading["size_factors"])
    if "columns" in reading:
        elsewhere = (*NETWORK_ROLES, *HALF_LIFE_ROLES)
        reading["columns"] = {role: own for role, own in reading["columns"] if role not in elsewhere}
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # they are among the data's notes
        data = read(options["data"], **reading)
    data = data.select(**selection) if selection else data
    print(with_flags(data.describe()))
    return data


def load_network(options: Options) -> pd.DataFrame:
    """A public network by its name, or else a file."""
    if (name := options["network"]) in NETWORKS:
        return datasets.network(NETWORKS[name])
    return read_network(name, _columns(options, NETWORK_ROLES))


def _columns(options: Options, roles: Iterable[str]) -> dict[str, list[str]]:
    return given(dict(options.get("columns", [])), roles)


def build_model(data: TimeCourse, options: Options) -> "Model":
    """Files and names are checked first, so that a mistake in them does not wait for PyMC to load."""
    settings = given(options, MODEL)
    if "network" in settings:
        if "targets" in settings:
            raise InputError("Give either --targets or --network, not both.")
        del settings["network"]
        settings["targets"] = load_network(options)
        match_network(settings["targets"], data, settings.get("tf"))
    elif settings.get("targets"):
        data.select(genes=settings["targets"])
    if "half_lives" in settings:
        columns = _columns(options, HALF_LIFE_ROLES)
        settings["half_lives"] = read_half_lives(settings["half_lives"], columns=columns, data=data)
    own = {name: settings.pop(f"nascent_{name}", None) for name in ("samples", "size_factors")}
    own = {name: value for name, value in own.items() if value}
    if "nascent" in settings:
        settings["nascent"] = _nascent(settings["nascent"], own, data, options)
    elif own:
        raise InputError(f"{flag_of(f'nascent_{min(own)}')} belongs to --nascent. Give that too.")
    for name in given(settings, ["fixed", "priors"]):
        settings[name] = _by_parameter(settings[name], flag_of(name))
    motif = getattr(tfgp, settings.pop("motif", "Linear"))
    return motif(data, **settings)


def _nascent(path: str, own: Options, data: TimeCourse, options: Options) -> TimeCourse:
    """Read as the data were, but for its `own` options, and cut to the same genes, conditions and times."""
    reading = given(options, ["samples", "values", "time_unit", "sum_repeated"])
    nascent = read_data({"data": path, **reading, **own})
    selection = given(options, ["times"])
    if "genes" in options:
        selection["genes"] = [gene for gene in nascent.genes if gene in data.genes]
    if "conditions" in options:
        selection["conditions"] = [name for name in nascent.conditions if name in data.conditions]
    return nascent.select(**selection)


def _by_parameter(assignments: list[tuple[str, str | None, Any]], flag: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, label, value in assignments:
        if name in values and isinstance(values[name], dict) != (label is not None):
            raise InputError(f"{flag} sets {name} both for all genes and for one. Use one form or the other.")
        values[name] = value if label is None else values.get(name, {}) | {label: value}
    return values


def _size_factors(text: str) -> str | list[str] | int:
    """A file, a list of numbers or of control genes, or 1."""
    if text == "1":
        return 1
    return text if Path(text).suffix[1:].isalpha() or Path(text).exists() else names(text)
