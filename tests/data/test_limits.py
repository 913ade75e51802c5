"""Small files that ask for much are refused before the memory is taken."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

from mlcc import InputError, read_labels
from mlcc.data import limits


def _npy_header(shape):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def _zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def _far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "entities.xml": (lambda: '<!DOCTYPE a [<!ENTITY e "cat">]><annotation>&e;</annotation>', "never expands"),
    "deep.xml": (lambda: "<a>" * 100_000, "100 levels"),
    "deep.json": (lambda: "[" * 101 + "]" * 101, "100 levels"),
    "deeper.json": (lambda: "[" * 100_000, "100 levels"),
    "deep.jsonl": (lambda: '{"id": ' + "[" * 200 + "]" * 200 + "}", "100 levels"),
    "square.csv": (lambda: "id,labels\n" + "".join(f"{n}.jpg,n{n}\n" for n in range(32_000)), "cells"),
    "wide.csv": (lambda: ",".join(f"n{n}" for n in range(100_001)) + "\n" + "1," * 100_000 + "1", "columns"),
    "widest.csv": (lambda: ",".join(f"n{n}" for n in range(10**6)) + "\n" + "1," * 999_999 + "1", "columns"),
    "line.csv": (lambda: "a" * (2 * limits.LINE_CHARACTERS), "characters in one line"),
    "huge.npy": (lambda: _npy_header((10**6, 10**4)), "cells"),
    "huge.npz": (lambda: _zipped("a.npy", _npy_header((10**6, 10**4))), "cells"),
    "far.xlsx": (_far_cell, "cells in one sheet"),
}


@pytest.mark.parametrize("name", FILES)
def test_past_a_limit_the_refusal_names_it(write, name):
    content, message = FILES[name]
    with pytest.raises(InputError, match=message):
        read_labels(write(content(), name))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_refusals_fit_under_a_cap_on_memory(write):
    code = (
        "import resource, sys\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2 * 1024**3,) * 2)\n"
        "from mlcc import InputError, read_labels\n"
        "for path in sys.argv[1:]:\n"
        "    try: read_labels(path)\n"
        "    except InputError: print('refused')"
    )
    paths = [
        write(FILES[name][0](), name)
        for name in ("square.csv", "widest.csv", "huge.npz", "far.xlsx", "deep.xml")
    ]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 5


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "t.npy", np.array([[{}]], object))
    with pytest.raises(InputError, match="pickled"):
        read_labels(tmp_path / "t.npy")
