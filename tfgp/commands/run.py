"""What each command does. Heavy imports wait until the input has been read."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import tfgp
from tfgp.commands.arguments import FIT, MODEL, SCREEN, flag_of, with_flags
from tfgp.commands.inputs import Options, build_model, given, load_network, read_data
from tfgp.commands.output import OutputFolder
from tfgp.data import TimeCourse, match_network
from tfgp.errors import FitWarning, InputError
from tfgp.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tfgp.fit import Fit

_DEMO_TABLE = "demo_data.csv"
_ROWS_PRINTED = 10


def fit(options: Options) -> None:
    out = OutputFolder(options["out"], "overwrite" in options)
    result = _fitted(read_data(options), options)
    with out.writing() as folder:
        _write_fit(result, folder)
    print(f"Open {out.path / 'report.html'} in a browser.")


def demo(options: Options) -> None:
    # An earlier demo may be replaced unasked, but not someone's real results.
    is_demo = (Path(options["out"]).expanduser() / _DEMO_TABLE).is_file()
    out = OutputFolder(options["out"], is_demo or "overwrite" in options)
    from tfgp import simulation

    data = read_data({"data": options.get("data") or simulation.demo().data})
    result = _fitted(data, options)
    time = f"time ({data.time_unit})" if data.time_unit else "time"
    with out.writing() as folder:
        _write_fit(result, folder)
        _write_table(data.to_frame().rename(columns={"time": time}), folder / _DEMO_TABLE)
    print(f"The plot is {(out.path / 'fit.png').resolve()}")


def rank(options: Options) -> None:
    out = OutputFolder(options["out"], "overwrite" in options)
    if "fit" in options and (unused := given(options, sorted((MODEL | FIT).keys() - {"tf"}))):
        raise InputError(f"--fit uses the saved fit as it is. Leave out {listed(map(flag_of, unused))}.")
    data = read_data(options)
    with _client(options) as client:
        result = tfgp.load(options["fit"]) if "fit" in options else _fitted(data, options)
        tfs = options.get("tf") or result.model.tfs
        rankings = {tf: result.rank(data, client=client, tf=tf) for tf in tfs}
    ranking = pd.concat(rankings, names=["tf"]).reset_index("tf")
    if len(rankings) == 1:
        ranking = ranking.drop(columns="tf")
    print(ranking.head(_ROWS_PRINTED).to_string(index=False, float_format="{:.3g}".format))
    with out.writing() as folder:
        _write_table(ranking, folder / "ranking.csv")


def screen(options: Options) -> None:
    out = OutputFolder(options["out"], "overwrite" in options)
    data, network = read_data(options), load_network(options)
    match_network(network, data)
    with _client(options) as client:
        result = tfgp.screen(data, network, client=client, **given(options, SCREEN))
    print(result)
    _print_findings(result.check())
    with out.writing() as folder:
        _write_table(result.table, folder / "screen.csv")
        _write_table(result.activity(), folder / "activity.csv")
        _write_table(result.order(), folder / "order.csv")
        result.report(folder / "report.html")
        if result.fits:
            _write_figure(result.plot(), folder / "heatmap.png")
    print(f"Open {out.path / 'report.html'} in a browser.")


def _fitted(data: TimeCourse, options: Options) -> "Fit":
    model = build_model(data, options)
    dropped = model.spec.design.links.dropped
    targets = counted(len(model.targets), "target")
    if dropped:
        targets += f" ({dropped:,} more are listed, but absent or not expressed)"
    print(f"Fitting a {type(model).__name__} model of {listed(model.tfs)} to {targets}")
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # they are among the findings
        result = model.fit(**given(options, FIT))
    print(f"Fitted by {result.method} with seed {result.seed}.")
    _print_findings(result.check())
    return result


def _print_findings(findings: pd.DataFrame) -> None:
    for severity, message in zip(findings["severity"], findings["message"], strict=True):
        print(f"{'Warning' if severity == 'serious' else 'Note'}: {with_flags(message)}")
    if findings.empty:
        print("The checks found nothing wrong.")


def _client(options: Options) -> AbstractContextManager[Any]:
    if "scheduler" not in options:
        return nullcontext()
    try:
        from dask.distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        return Client(options["scheduler"], set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {options['scheduler']} ({error}). Check the address, or leave "
            "--scheduler out to use this machine's cores."
        ) from None


def _write_fit(result: "Fit", folder: Path) -> None:
    result.save(folder / "fit.nc")
    _write_table(result.activity(), folder / "activity.csv")
    _write_table(result.timing(), folder / "timing.csv")
    _write_table(result.summary(), folder / "parameters.csv")
    result.report(folder / "report.html")
    _write_figure(result.plot(log=result.has_positive_activity), folder / "fit.png")


def _write_table(table: pd.DataFrame, path: Path) -> None:
    from tfgp.report import write_csv

    write_csv(table, path)


def _write_figure(figure: "Figure", path: Path) -> None:
    import matplotlib.pyplot as plt

    figure.savefig(path, dpi=200)
    plt.close(figure)
