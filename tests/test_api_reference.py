"""Every public name is in the reference with a full docstring, and its examples run."""

import doctest
import inspect
import re
from pkgutil import resolve_name

import pytest

import mlcc
import mlcc.nn
import mlcc.report
from tests.doc_pages import ROOT

PAGES = "".join((ROOT / "docs/reference" / page).read_text() for page in ("python.md", "torch.md"))
NAMES = {name: resolve_name(name) for name in re.findall(r"^::: (\S+)", PAGES, re.M)}
# Methods that only torch, scikit-learn or mlcc itself calls.
INTERNAL = re.compile(
    r"DCLRLoss\.(compute|fill_state|[gs]et_extra_state)|Model\.encode|Table\.\w+"
    r"|\w+\.(first_labels|label_changes|some_differences)|ComparisonResult\.summary"
)


def is_made_by_users(name):
    """A result is only returned to them."""
    return name.count(".") <= 2 and NAMES[name].__name__ not in ("Assessment", "Table", "Tagger")


def methods(owner):
    for name, method in inspect.getmembers(owner, inspect.isroutine) if inspect.isclass(owner) else ():
        is_public = not name.startswith("_") and not INTERNAL.fullmatch(f"{owner.__name__}.{name}")
        if is_public and (getattr(method, "__module__", None) or "").startswith("mlcc."):
            yield name, method


CALLABLES = NAMES | {f"{name}.{key}": each for name, owner in NAMES.items() for key, each in methods(owner)}


def described_parameters(thing):
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", inspect.getdoc(thing), re.S | re.M)
    headings = re.findall(r"^(\S.*?)(?: : .*)?\n ", section[1], re.M) if section else []
    return {name.strip("* ") for heading in headings for name in heading.split(",")}


def test_every_public_name_is_in_the_reference():
    public = {f"{module.__name__}.{name}" for module in (mlcc, mlcc.nn) for name in module.__all__}
    public |= {f"mlcc.report.{name}" for name in mlcc.report.__all__ if name.startswith("plot_")}
    assert public <= set(NAMES)


@pytest.mark.parametrize("name", CALLABLES)
def test_the_docstring_describes_every_parameter(name):
    thing = CALLABLES[name]
    assert inspect.getdoc(thing)
    if inspect.isclass(thing) and (issubclass(thing, Exception) or not is_made_by_users(name)):
        return
    signature = inspect.signature(thing)
    parameters, text = set(signature.parameters) - {"self"}, inspect.getdoc(thing)
    if "\n" not in text:  # one sentence will do, if it names them all
        assert parameters <= set(re.findall(r"`(\w+)`", text))
        return
    assert parameters <= described_parameters(thing)
    if not inspect.isclass(thing):
        assert "Returns\n" in inspect.getdoc(thing) or signature.return_annotation is None


@pytest.mark.parametrize("name", list(filter(is_made_by_users, NAMES)))
def test_it_has_an_example(name):
    assert ">>>" in inspect.getdoc(NAMES[name])


@pytest.mark.parametrize("name", [name for name, each in CALLABLES.items() if ">>>" in (each.__doc__ or "")])
def test_the_examples_run(name, tmp_path, monkeypatch, unregister):
    """Those that need a download or one's own files are marked `+SKIP`."""
    monkeypatch.chdir(tmp_path)
    thing = CALLABLES[name]
    examples = doctest.DocTestParser().get_doctest(
        thing.__doc__, vars(inspect.getmodule(thing)), name, None, 0
    )
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(examples).failed == 0
