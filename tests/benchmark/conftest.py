import pytest


@pytest.fixture
def cli(cli):
    """A benchmark runs on the CPU unless its test names a device, even where torch finds a GPU."""

    def run(*arguments):
        on_cpu = arguments[0] == "benchmark" and "--device" not in arguments
        return cli(*arguments, *(["--device", "cpu"] if on_cpu else []))

    return run
