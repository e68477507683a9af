"""The command line, as a user types it."""

import shlex
import subprocess
import sys
from dataclasses import fields
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfgp
from tfgp.cli import main
from tfgp.commands import arguments, inputs
from tfgp.models.settings import Settings
from tfgp.simulation import demo, pulse, simulate

FAST = "--method laplace --draws 100 --seed 1"
FIT_FILES = {"fit.nc", "activity.csv", "timing.csv", "parameters.csv", "report.html", "fit.png"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo().data.to_frame().to_csv("data.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            result = main(shlex.split(line))
        except SystemExit as stop:
            result = stop.code
        out, err = capsys.readouterr()
        assert result == status, err
        return out + err

    return run


def files(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_every_argument_has_a_flag():
    assert set(arguments.READ) == set(signature(tfgp.read).parameters) - {"source"}
    assert set(arguments.SELECT) == set(signature(tfgp.TimeCourse.select).parameters) - {"self"}
    assert set(arguments.MODEL) == {field.name for field in fields(Settings)} | {
        "network",
        "motif",
        "nascent_samples",
        "nascent_size_factors",
    }


@pytest.mark.parametrize("spelling", ["michaelis-menten", "Michaelis_Menten", "MichaelisMenten"])
def test_motif_spellings(spelling):
    options = arguments.build_parser().parse_args(["fit", "x", "--out", "y", "--motif", spelling])
    assert options.motif == "MichaelisMenten"


def test_fit_gives_what_python_gives(run):
    Path("lives.csv").write_text("gene,half_life (min)\nG2,120\n")
    output = run(
        f"fit data.csv --out a/b --targets G1,G2 --tf =MYC --times ,10 --time-unit h {FAST} --half-lives lives.csv"
        " --fixed noise=0 --fixed decay[G1]=0.2 --prior basal:G2=0.1,2 --latent-start none --no-offsets"
    )
    assert "6 genes" in output
    assert files("a/b") == FIT_FILES
    expected = tfgp.Linear(
        tfgp.read("data.csv", time_unit="h").select(times=(None, 10)),
        ["G1", "G2"],
        fixed={"noise": 0, "decay": {"G1": 0.2}},
        priors={"basal": {"G2": (0.1, 2)}},
        half_lives={"G2": 2},
        latent_start=None,
        offsets=False,
    ).fit("laplace", seed=1, draws=100)
    activity = pd.read_csv("a/b/activity.csv")
    np.testing.assert_allclose(activity["median"], expected.activity()["median"], atol=1e-6)
    assert set(activity["tf"]) == {"'=MYC"}
    assert pd.read_csv("a/b/parameters.csv", index_col="name").loc["decay[G1]", "median"] == pytest.approx(
        0.2
    )
    assert tfgp.load("a/b/fit.nc").model.settings.offsets is False


@pytest.mark.parametrize("factors", ["factors.csv", "1,2,1,0.5"])
def test_counts_with_a_sheet_a_network_and_size_factors(run, factors):
    Path("counts.csv").write_text("gene,a,b,c,d\nX,100,400,300,60\nY,50,220,190,70\nZ,9,20,11,4\n")
    Path("samples.csv").write_text("sample,time\na,0h\nb,2h\nc,4h\nd,8h\n")
    Path("factors.csv").write_text("sample,size_factor\nd,0.5\na,1\nb,2\nc,1\n")
    Path("net.csv").write_text("source,target\nT,X\nT,Y\nT,absent\nU,Z\n")
    output = run(
        f"fit counts.csv --samples samples.csv --size-factors {factors} --network net.csv --tf T"
        f" --keep all {FAST} --out o"
    )
    assert "2 targets (1 more" in output
    assert tfgp.load("o/fit.nc").model.data.samples["size_factor"].tolist() == [1, 2, 1, 0.5]


def test_each_layer_has_its_own_size_factors_which_one_control_gene_can_give():
    Path("counts.csv").write_text("gene,a,b,c,d\nX,100,400,300,60\nY,50,220,190,70\nZ,900,1800,900,450\n")
    Path("samples.csv").write_text("sample,time\na,0h\nb,2h\nc,4h\nd,8h\n")
    line = (
        "fit counts.csv --samples samples.csv --size-factors Z --genes X,Y --out o"
        " --nascent counts.csv --nascent-size-factors 1,1,2,4"
    )
    options = vars(arguments.build_parser().parse_args(line.split()))
    layers = inputs.build_model(inputs.read_data(options), options).spec.design.layers
    found = [layer.data.samples["size_factor"].to_numpy() for layer in layers]
    np.testing.assert_allclose([x / x[0] for x in found], [[1, 2, 1, 0.5], [1, 1, 2, 4]], rtol=0.01)
    with pytest.raises(tfgp.InputError, match="Gene Z is constant"):
        tfgp.Linear(tfgp.read("counts.csv", samples="samples.csv", size_factors=["Z"]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --out o", "no file absent.csv"),
        ("fit data.csv --out o --targets G1,g2", "Did you mean 'G2'"),
        ("fit data.csv --out o --targets G1 --network n.csv", "not both"),
        ("fit data.csv --out o --motif hill", "choose from linear"),
        ("fit data.csv --out o --method laplce", "Did you mean 'laplace'"),
        ("fit data.csv --out o --kernel matern", "Did you mean"),
        ("fit data.csv --out o --fixed decay", "must look like"),
        ("fit data.csv --out o --fixed decya=1", "Did you mean 'decay'"),
        ("fit data.csv --out o --fixed decay=1 --fixed decay:G1=2", "one form or the other"),
        ("fit data.csv --out o --prior decay=1", "two numbers"),
        ("fit data.csv --out o --nascent-size-factors 1", "belongs to --nascent"),
        ("fit data.csv --out o --seed -1", "--seed must be"),
        ("fit data.csv --out data.csv/o", "must be a folder"),
        ("fit absent.csv --out .", "--overwrite"),
        ("demo --out .", "--overwrite"),
        ("rank data.csv --out o --fit data.csv", "not a saved fit"),
        ("rank data.csv --out o --fit fit.nc --targets G1", "Leave out --targets"),
        ("screen data.csv --out o", "--network"),
    ],
)
def test_mistakes_exit_with_status_2_and_write_nothing(run, line, message):
    assert message in run(line, status=2)
    assert files(".") == {"data.csv"}


def test_help_and_input_errors_do_not_load_pymc():
    code = (
        "import sys; from tfgp.cli import main;"
        "assert 'pandas' not in sys.modules;"
        "assert main(['fit', 'data.csv', '--targets', 'absent', '--out', 'o']) == 2;"
        "assert not {'pymc', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    done = subprocess.run([sys.executable, "-m", "tfgp", "fit", "--help"], capture_output=True, check=True)
    assert b"--half-lives" in done.stdout


def test_overwrite_spares_other_files_and_an_interrupt_spares_all(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("o").mkdir()
    for name in ("notes.txt", "activity.csv"):
        Path("o", name).write_text("old")
    line = f"fit data.csv --targets G1,G2 {FAST} --overwrite --out"
    with monkeypatch.context() as patch:
        patch.setattr(tfgp.Fit, "report", interrupt)
        run(f"{line} o", status=130)
        run(f"{line} new", status=130)
    assert files(".") == {"data.csv", "o"}
    assert [path.read_text() for path in Path("o").iterdir()] == ["old", "old"]
    run(f"{line} o")
    assert files("o") == FIT_FILES | {"notes.txt"}
    assert Path("o/activity.csv").read_text().startswith("tf,")


def test_demo_finds_the_pulse_and_runs_again(run):
    assert str(Path("tfgp-demo/fit.png").resolve()) in run("demo --draws 100 --tune 150 --chains 2 --cores 1")
    activity = pd.read_csv("tfgp-demo/activity.csv")
    # These targets have no delay. The model allows for one, so its median is a little early.
    assert np.corrcoef(activity["median"], demo().activity(activity["time"]))[0, 1] > 0.93
    assert "by laplace" in run(f"demo tfgp-demo/demo_data.csv {FAST}")


def test_scheduler_without_dask_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.distributed", None)
    assert "pip install" in run("rank data.csv --out o --scheduler unused", status=2)


@pytest.fixture
def genome():
    """Of 100 genes, G1 to G10 follow the TF called ON. Those listed for OFF do not change."""
    genes = [f"G{number}" for number in range(1, 101)]
    flat = {"sensitivity": dict.fromkeys(genes[10:], 0.0)}
    data = simulate(pulse(12), range(0, 13, 2), genes=100, values="normalised", params=flat, seed=1).data
    data.to_frame().to_csv("genome.csv", index=False)
    pd.DataFrame({"source": ["ON"] * 5 + ["OFF"] * 5, "target": genes[:5] + genes[50:55]}).to_csv(
        "net.csv", index=False
    )
    return "genome.csv --values normalised"


def test_rank_finds_the_targets_and_a_saved_fit_gives_the_same(run, genome):
    model = f"--network net.csv --tf ON {FAST}"
    run(f"rank {genome} {model} --out direct")
    ranking = pd.read_csv("direct/ranking.csv")
    assert ranking.columns[0] == "gene"
    assert set(ranking["gene"][:10]) == {f"G{number}" for number in range(1, 11)}
    run(f"fit {genome} {model} --out fit")
    run(f"rank {genome} --fit fit/fit.nc --out saved")
    pd.testing.assert_frame_equal(pd.read_csv("saved/ranking.csv"), ranking)


def test_rank_takes_several_tfs_in_turn(run, genome):
    run(f"rank {genome} --network net.csv {FAST} --out o")
    assert pd.read_csv("o/ranking.csv")["tf"].tolist() == ["ON"] * 100 + ["OFF"] * 100


def test_screen_finds_the_tf_and_a_cluster_gives_the_same(run, genome):
    line = f"screen {genome} --network net.csv --seed 1"
    run(f"{line} --out local")
    assert files("local") == {"report.html", "screen.csv", "order.csv", "activity.csv", "heatmap.png"}
    table = pd.read_csv("local/screen.csv")
    assert table.loc[0, ["tf", "direction"]].tolist() == ["ON", "up"]
    assert "--contrast must be two" in run(f"{line} --out o --contrast treated", status=2)
    most = table["targets"].max()
    run(f"{line} --out largest --min-targets {most}")
    assert set(pd.read_csv("largest/screen.csv")["tf"]) == set(table.loc[table["targets"] == most, "tf"])
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **loopback) as cluster:
        run(f"{line} --out remote --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    pd.testing.assert_frame_equal(pd.read_csv("remote/screen.csv"), table)
