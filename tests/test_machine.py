"""Faults of the machine get one clear line, and lose nothing."""

import os
import signal
import subprocess
import sys
import tracemalloc

import numba
import numpy as np
import pandas as pd
import pytest
from pytensor.link.numba.cache import NUMBA_CACHE_PATH

import tfgp
from tfgp.interrupts import interruptible
from tfgp.ops import native
from tfgp.simulation import demo

pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")
ONE_KERNEL = (
    "import numpy; from tfgp.ops.cholesky import Cholesky; print(Cholesky().run(numpy.eye(1) * 4)[0].item())"
)


def python(code, cache, **environment):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"}
    options = {
        "env": os.environ | flags | environment,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    return subprocess.Popen([sys.executable, "-c", code], text=True, **options)


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_file_in_the_compile_cache_is_compiled_again(ending, tmp_path):
    key, before = str(tmp_path), set(NUMBA_CACHE_PATH.iterdir())

    def compiled():
        def twice(x):
            return 2 * x

        return native.with_disk_cache(twice, key, lambda cached: numba.njit("f8(f8)", cache=cached)(twice))

    compiled()
    (path,) = [x for x in set(NUMBA_CACHE_PATH.glob(f"*twice*.{ending}")) - before]
    whole = path.stat().st_size
    path.write_bytes(path.read_bytes()[: whole // 2])
    assert compiled()(2.0) == 4
    assert path.stat().st_size > 0.9 * whole and sum(compiled().stats.cache_hits.values()) == 1


def test_jobs_on_unlike_processors_keep_their_machine_code_apart(tmp_path):
    jobs = [python(ONE_KERNEL, tmp_path), python(ONE_KERNEL, tmp_path, NUMBA_CPU_NAME="generic")]
    assert [job.communicate()[0].split()[-1] for job in jobs] == ["2.0", "2.0"]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_from_fresh_and_from_cached_machine_code(tmp_path):
    code = (
        "import tfgp; data = tfgp.simulate(tfgp.simulation.pulse(12), range(0, 13, 2), genes=3, seed=1).data;"
        "print(tfgp.Linear(data).fit(seed=1, draws=50, tune=50, progress=False).draws('decay').sum())"
    )
    fresh, cached = (float(python(code, tmp_path).communicate()[0].split()[-1]) for _ in range(2))
    assert fresh == cached


@pytest.fixture(scope="module")
def fit():
    return tfgp.Linear(demo().data).fit("laplace", seed=1, draws=200)


def test_a_full_disk_is_an_error_and_spares_the_old_file(fit, tmp_path):
    resource = pytest.importorskip("resource")
    before, limits = fit.save(tmp_path / "fit.nc").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fit.save(tmp_path / "fit.nc")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("where", [0.2, 0.5, 0.8])
def test_damage_to_a_saved_fit_is_detected(fit, where, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    content = bytearray(path.read_bytes())
    first = int(where * len(content))
    content[first : first + 65536] = bytes(65536)
    path.write_bytes(content)
    with pytest.raises(tfgp.InputError, match="damaged"):
        tfgp.load(path)


def test_ctrl_c_that_falls_in_a_finaliser_still_interrupts():
    class Dropped:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    finished = []
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt), interruptible():
        finished.append(Dropped() is not None)
    assert finished and signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_chain_that_never_moves_is_reported(fit):
    idata = fit.model.fit(seed=1, draws=4, tune=4, chains=1).idata
    for group in ("posterior", "curves", "log_prior"):
        idata[group] = idata[group].to_dataset().isel(draw=[0] * 4).assign_coords(draw=range(4))
    findings = tfgp.Fit(fit.model, idata).check()
    assert "NUTS has not converged" in findings.query("code == 'sampler'")["message"].item()


@pytest.mark.parametrize("settings", [{}, {"replicates": "separate"}])
def test_ten_thousand_replicates_are_refused_before_they_take_memory(settings):
    rows = pd.MultiIndex.from_product([["A"], range(10_000), [0, 1, 2]], names=["gene", "replicate", "time"])
    frame = rows.to_frame(index=False).assign(value=np.random.default_rng(0).gamma(5, size=len(rows)))
    data = tfgp.read(frame, values="normalised")
    tracemalloc.start()
    with pytest.raises(tfgp.InputError, match=r"10,000 .* the limit is"):
        tfgp.Linear(data, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
