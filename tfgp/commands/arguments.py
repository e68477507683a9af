"""The flags. One that is not given is absent from the result, so every default is the Python interface's own."""

import json
import re
import shlex
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

from tfgp import __version__

MOTIFS = {
    "linear": "Linear",
    "michaelis-menten": "MichaelisMenten",
    "repression": "Repression",
    "cascade": "Cascade",
}
NETWORKS = {"dorothea": "human", "dorothea-mouse": "mouse"}

type Flags = dict[str, dict[str, Any]]


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _motif(text: str) -> str:
    for name in MOTIFS.values():
        if re.sub("[-_ ]", "", text).lower() == name.lower():
            return name
    raise ArgumentTypeError(f"unknown motif {text!r}; choose from {', '.join(MOTIFS)}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number") from None


def _number_or_none(text: str) -> float | None:
    return None if text.strip().lower() in ("", "none") else _number(text)


def _pair(text: str, read: Callable[[str], float | None] = _number) -> tuple[float | None, ...]:
    if text.count(",") != 1:
        raise ArgumentTypeError(f"{text!r} must be two numbers with a comma between them")
    return tuple(map(read, text.split(",")))


def _window(text: str) -> tuple[float | None, ...]:
    return _pair(text, _number_or_none)


def _assignment(read: Callable[[str], Any]) -> Callable[[str], tuple[str, str | None, Any]]:
    def parse(text: str) -> tuple[str, str | None, Any]:
        match = re.fullmatch(r"(\w+)(?:\[(.+)\]|:(.+))?=([^=]*)", text.strip())
        if match is None:
            raise ArgumentTypeError(f"{text!r} must look like decay=... or, for one gene, decay:CDKN1A=...")
        return match[1], match[2] or match[3], read(match[4])

    return parse


def _columns(text: str) -> list[tuple[str, list[str]]]:
    """From `condition=strain,dose,time=hour`. A part with nothing after it has no column."""
    before, *parts = re.split(r"(?:^|,)\s*(\w+)=", text)
    if before or not parts:
        raise ArgumentTypeError(f"{text!r} must look like condition=strain or condition=strain,dose")
    return list(zip(parts[::2], map(names, parts[1::2]), strict=True))


def _flag(metavar: str, help: str, type: Callable = str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **more}


def _list(help: str) -> dict[str, Any]:
    return _flag("A,B", help, names, action="extend")


_NETWORK = f"a table of source, target and optional signed weight; or {' or '.join(NETWORKS)}"

# By the function that takes them. Each flag is its argument's name, with dashes.
READ: Flags = {
    "samples": _flag("FILE", "sample sheet: sample, time, and optionally condition, replicate, batch"),
    "values": _flag(
        "KIND",
        "gaussian, counts, normalised, log2, log10, ln or log1p (default: inferred where that is safe)",
    ),
    "size_factors": _flag(
        "FILE",
        "a table of size factors or library sizes; numbers such as 1,0.8,1.2; control genes; or 1 for all",
    ),
    "time_unit": _flag("UNIT", "the unit of times that have none, such as h or min"),
    "keep": _list("samples to keep even if empty or unlike all the others, or 'all'"),
    "columns": _flag(
        "PART=A,B",
        "which column is what, as in condition=strain or ignore=sex; repeatable",
        _columns,
        action="extend",
    ),
    "sum_repeated": {"action": "store_true", "help": "add up the rows that share a gene's name or symbol"},
    "pool": {
        "action": BooleanOptionalAction,
        "help": "sum single cells into samples (default: if the sheet shows cells)",
    },
    "bins": _flag("N", "single cells: bins of pseudotime in each lineage (default: 12)", int),
}
SELECT: Flags = {
    "genes": _list("use only these genes"),
    "conditions": _list("use only these conditions"),
    "times": _flag("FIRST,LAST", "use only these times; an end may be empty", _window),
    "exclude": _list("samples to leave out"),
}
MODEL: Flags = {
    "targets": _list("the TF's target genes (default: every gene)"),
    "network": _flag("FILE", f"in place of --targets: {_NETWORK}"),
    "tf": _list("the TF's name, or several; picks rows of the network"),
    "motif": _flag("MOTIF", f"{', '.join(MOTIFS)} (default: linear)", _motif),
    "fixed": _flag(
        "NAME=VALUE",
        "hold a value fixed: noise=0, decay:CDKN1A=0.8; repeatable",
        _assignment(_number),
        action="append",
    ),
    "priors": _flag(
        "NAME=LOW,HIGH",
        "a prior's central 95%%: decay=0.1,2; repeatable",
        _assignment(_pair),
        action="append",
    ),
    "half_lives": _flag("FILE", "a table of gene and measured mRNA half-life"),
    "measured": _flag(
        "FILE", "the TF measured directly: time, value, and optionally tf, condition, replicate, sd"
    ),
    "nascent": _flag("FILE", "intronic, chromatin-bound or briefly labelled RNA, laid out like DATA"),
    "nascent_samples": _flag("FILE", "its sample sheet (default: that of DATA)"),
    "nascent_size_factors": _flag("FILE", "its size factors, in any form that --size-factors takes"),
    "period": _flag("TIME", "the activity repeats after this time, as in 24", _number),
    "paper": {"action": "store_true", "help": "the paper's equations: no delays or departures"},
    "replicates": _flag("HOW", "shared (default): a curve for each condition; separate: for each replicate"),
    "noise_model": _flag("HOW", "pooled (default), shared or gene"),
    "initial": _flag("STATE", "steady (default), basal or free"),
    "latent_start": _flag(
        "VALUE", "the GP's value at the start, or none (default: 0; cascade: none)", _number_or_none
    ),
    "reference": _flag("CONDITION", "the condition that --latent-start pins (default: the first)"),
    "start": _flag("TIME", "when the equations start", _number),
    "kernel": _flag("KERNEL", "matern32 (default), matern52, mlp or se (default with --paper)"),
    "solver": _flag("SOLVER", "factored (default) or dense"),
    "offsets": {"action": BooleanOptionalAction, "help": "offsets by series, batch and technical factor"},
}
FIT: Flags = {
    "method": _flag("METHOD", "nuts (default), laplace, map-laplace, variational or ml", str.lower),
    "seed": _flag("N", "one seed gives one result (default: a new one, which is printed)", int),
    "draws": _flag("N", "draws, in each chain for NUTS", int),
    "starts": _flag("N", "starts of the optimiser", int),
    "tune": _flag("N", "NUTS: tuning steps", int),
    "chains": _flag("N", "NUTS: chains", int),
    "cores": _flag("N", "NUTS: cores", int),
    "target_accept": _flag("P", "NUTS: target acceptance rate", _number),
}
SCREEN: Flags = {
    "contrast": _flag("TREATED,CONTROL", "test the difference between two conditions", names),
    **{name: MODEL[name] for name in ("period", "start")},
    "reference": _flag("CONDITION", "whose starting samples the arms without any begin from"),
    "min_targets": _flag("N", "the fewest expressed targets of a TF that is tested (default: 3)", int),
    "top": _flag("N", "fit the first N TFs even if they are not called (default: 5)", int),
    "seed": _flag("N", "one seed gives one result", int),
}
_OUTPUT: Flags = {
    "out": _flag("DIR", "the folder for the results", required=True),
    "overwrite": {
        "action": "store_true",
        "help": "replace this command's files in a folder that is not empty",
    },
}
_SCHEDULER: Flags = {"scheduler": _flag("ADDRESS", "a Dask scheduler to work on (default: local cores)")}
_TABLE = _flag("DATA", "expression table: CSV, TSV, gzip, .xlsx or .h5ad")
_OPTIONAL_TABLE = _flag("DATA", "a table to fit in place of the built-in one", nargs="?")
_ALIASES = {"priors": ["--prior"]}
_DATA = {"reading the data": READ, "selecting": SELECT}
_COMMANDS: dict[str, tuple[str, dict[str, Flags]]] = {
    "fit": (
        "infer a TF's activity; writes fit.nc, activity.csv, timing.csv, parameters.csv, report.html and fit.png",
        {"output": _OUTPUT, **_DATA, "model": MODEL, "fitting": FIT},
    ),
    "rank": (
        "score every gene as a target of a TF; writes ranking.csv",
        {
            "output": _OUTPUT,
            "ranking": {"fit": _flag("FILE", "a saved fit.nc to use, in place of fitting"), **_SCHEDULER},
            **_DATA,
            "model": MODEL,
            "fitting": FIT,
        },
    ),
    "screen": (
        "find the TFs of a network that change, and when; writes report.html, screen.csv and more",
        {
            "output": _OUTPUT,
            "screening": {"network": _flag("FILE", _NETWORK, required=True), **SCREEN, **_SCHEDULER},
            **_DATA,
        },
    ),
    "demo": (
        "fit simulated data, with no download",
        {
            "output": _OUTPUT | {"out": _flag("DIR", "the folder (default: tfgp-demo)", default="tfgp-demo")},
            "fitting": FIT | {"seed": _flag("N", "(default: 1)", int, default=1)},
        },
    ),
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_flags(message: str) -> str:
    """The library's messages name Python arguments, such as `time_unit`. Here they are flags."""
    message = re.sub(r'`columns=\{"(\w+)": (".*?"|\[.*?\]|None)\}`', _columns_flag, message)
    return re.sub(
        f"`({'|'.join(READ | SELECT | MODEL | FIT | SCREEN)})`", lambda match: flag_of(match[1]), message
    )


def _columns_flag(call: re.Match[str]) -> str:
    headers = [] if call[2] == "None" else json.loads(call[2])
    return "--columns " + shlex.quote(
        f"{call[1]}={headers if isinstance(headers, str) else ','.join(headers)}"
    )


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "tfgp",
        description="Infer when a transcription factor (TF) was active from its targets' mRNA over time.",
    )
    parser.add_argument("--version", action="version", version=f"tfgp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, groups) in _COMMANDS.items():
        is_demo = name == "demo"
        usage = f"tfgp {name} " + ("[DATA] [options]" if is_demo else "DATA --out DIR [options]")
        command = commands.add_parser(name, help=purpose, description=purpose, usage=usage)
        command.argument_default = SUPPRESS
        command.add_argument("data", **(_OPTIONAL_TABLE if is_demo else _TABLE))
        for title, flags in groups.items():
            group = command.add_argument_group(title)
            for argument, details in flags.items():
                spellings = [*_ALIASES.get(argument, []), flag_of(argument)]
                group.add_argument(*spellings, dest=argument, **details)
    return parser
