"""The installed package works outside the checkout. It borrows the dependencies of the running Python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--no-deps", "--quiet"], check=True)


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def run_demos(site, home, count):
    """`count` demos at once, on one empty cache and with no C compiler on the path."""
    environment = {
        "PATH": str(site / "bin"),
        "PYTHONPATH": str(site),
        "HOME": str(home),
        "PYTENSOR_FLAGS": f"base_compiledir={home / 'cache'}",
    } | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    folders = [home / f"run{number}" for number in range(count)]
    for folder in folders:
        folder.mkdir(parents=True)
    where = [sys.executable, "-c", "import tfgp; print(tfgp.__file__)"]
    assert subprocess.check_output(where, cwd=home, env=environment, text=True).startswith(str(site))

    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    runs = [subprocess.Popen([site / "bin" / "tfgp", "demo"], cwd=folder, **options) for folder in folders]
    try:
        for run, folder in zip(runs, folders, strict=True):
            output, _ = run.communicate(timeout=900)
            assert run.returncode == 0, output
            assert "Traceback" not in output
            (picture,) = folder.rglob("*.png")
            assert picture.name in output
            assert picture.read_bytes().startswith(b"\x89PNG")
    finally:
        for run in runs:
            run.kill()


def test_a_read_only_wheel_runs_twice_at_once_without_a_compiler(tmp_path):
    site = tmp_path / "site"
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("tfgp-*.whl"), "--target", site)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    before = files_of(site)
    try:
        run_demos(site, tmp_path / "home", count=2)
    finally:
        subprocess.run(["chmod", "-R", "u+w", site], check=True)
    assert files_of(site) == before  # permissions alone would not stop root


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_an_install_from_a_git_url_runs(tmp_path):
    pip("install", f"git+{ROOT.as_uri()}", "--target", tmp_path / "site")
    run_demos(tmp_path / "site", tmp_path / "home", count=1)
