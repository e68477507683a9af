"""From flags to data and a model."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import tfgp
from tfgp.commands.arguments import MODEL, NETWORKS, READ, SELECT, flag_of, names, with_flags
from tfgp.data import TimeCourse, datasets, match_network, read, read_half_lives, read_network
from tfgp.data.table import load_table
from tfgp.errors import FitWarning, InputError

if TYPE_CHECKING:
    from tfgp.models import Model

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
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # they are among the data's notes
        data = read(options["data"], **reading)
    data = data.select(**selection) if selection else data
    print(with_flags(data.describe()))
    return data


def load_network(name: str) -> pd.DataFrame:
    """A public network by its name, or else a file."""
    return datasets.network(NETWORKS[name]) if name in NETWORKS else read_network(name)


def build_model(data: TimeCourse, options: Options) -> "Model":
    """Files and names are checked first, so that a mistake in them does not wait for PyMC to load."""
    settings = given(options, MODEL)
    if "network" in settings:
        if "targets" in settings:
            raise InputError("Give either --targets or --network, not both.")
        settings["targets"] = load_network(settings.pop("network"))
        match_network(settings["targets"], data.genes, settings.get("tf"))
    elif settings.get("targets"):
        data.select(genes=settings["targets"])
    if "half_lives" in settings:
        settings["half_lives"] = read_half_lives(settings["half_lives"], data.time_unit)
    for name in given(settings, ["fixed", "priors"]):
        settings[name] = _by_parameter(settings[name], flag_of(name))
    motif = getattr(tfgp, settings.pop("motif", "Linear"))
    return motif(data, **settings)


def _by_parameter(assignments: list[tuple[str, str | None, Any]], flag: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, label, value in assignments:
        if name in values and isinstance(values[name], dict) != (label is not None):
            raise InputError(f"{flag} sets {name} both for all genes and for one. Use one form or the other.")
        values[name] = value if label is None else values.get(name, {}) | {label: value}
    return values


def _size_factors(text: str) -> pd.Series | list[str]:
    if "," in text and not Path(text).suffix[1:].isalpha():
        return names(text)
    table = load_table(text, "size factors", as_text=True)
    if len(table.headers) != 2:
        raise InputError(
            f"{table.name} must have two columns, the sample and its size factor, under a header."
        )
    return pd.Series(table.numbers(1).to_numpy(), table.labels(0).to_numpy())
