import gc
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"
# The benchmarks' data can be rebuilt into the same folder, so `data` alone does not tell.
HAS_SHARED = (SHARED / "cases").is_dir()

# Before any test module imports ONNX Runtime, which would otherwise report usage.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Text is wrapped to the terminal, whose width must not decide a test.
os.environ["COLUMNS"] = "100"
# With torch and transformers loaded, each full collection takes about half a second.
gc.set_threshold(20_000)


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # a machine with a GPU need not have the other tests' libraries
        from hypothesis import settings

        settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
        settings.load_profile("seeded")


def pytest_ignore_collect(collection_path, config):
    """`-m gpu` imports only the files that have such tests, since the others need many more libraries."""
    if config.option.markexpr != "gpu":
        return None
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    return not any(file.suffix == ".py" and b"mark.gpu" in file.read_bytes() for file in files) or None


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and hard cases, which is no part of the repository."""
    if not HAS_SHARED:
        pytest.skip(f"needs the public data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def mlcc_process():
    """Run the command in a process of its own."""

    def run(*arguments, cwd=None, env=None):
        command = [sys.executable, "-m", "mlcc", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}))

    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, which saves the time of its imports."""
    from mlcc.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mlcc", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def blank_reports(monkeypatch):
    """Drawing the report is most of a tiny run's time. Tests that never read one leave it blank."""
    monkeypatch.setattr("mlcc.training.summary.write_evaluation", lambda path, *_, **__: path.write_text(""))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing a benchmark's figures takes longer than tiny runs, so tests of other things leave it out."""
    monkeypatch.setattr("mlcc.benchmark.results.paper_figures", lambda *_: {})


@pytest.fixture
def unregister():
    """Call it to forget all outside losses, heads and curves. That happens after the test too."""
    from mlcc.calibration.curves import CURVES
    from mlcc.nn.heads import HEADS
    from mlcc.nn.methods import METHODS

    def forget():
        for table in (METHODS, HEADS, CURVES):
            for name in list(filter(table.is_outside, table)):
                del table[name]

    yield forget
    forget()


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs Linux or macOS")


def _may_skip(item):
    """Linux can run every test, given a GPU and the public data."""
    lacks_data = "shared" in item.fixturenames and not HAS_SHARED
    return sys.platform != "linux" or item.get_closest_marker("gpu") or lacks_data


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not _may_skip(item):
        report.outcome, report.longrepr = "failed", f"CI allows no skipped test: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLCC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def advised(cli):
    """Run a command that must stop and print `flags`. Return the result of running it with those."""

    def run(line, flags):
        stopped = cli(*shlex.split(line))
        assert (stopped.returncode, stopped.stdout) == (2, "")
        assert flags in stopped.stderr
        done = cli(*shlex.split(f"{line} {flags}"))
        assert done.returncode == 0, done.stderr
        return done

    return run
