"""Formats that mlcc knows and does not read. Taken for tables, they would be misread or called damaged."""

from pathlib import Path
from typing import Any

from mlcc.data.annotations.content import first_keys, first_records, plain_suffix
from mlcc.data.names import IMAGE_SUFFIXES
from mlcc.data.tables.formats.sheet import Sheet
from mlcc.data.tables.nested import leaves_of, offered_paths
from mlcc.errors import InputError

_SAVE = "which mlcc does not read. Save the table in it as CSV or Parquet."

# What a file is, by its extension or else by its first bytes.
_FILES: dict[str, tuple[str, tuple[bytes, ...]]] = {
    "a pickle, which could run code when loaded. Save it as CSV, or an array with np.save.": (
        ".pkl .pickle .pt .pth .joblib",
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
    ),
    "an image. Give a table or an annotation file here.": (" ".join(IMAGE_SUFFIXES), ()),
    "an archive. Unpack it, and give the file or folder that it holds.": (
        ".zip .tar .tgz .7z .rar .bz2 .xz .zst",
        (b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
    ),
    "a Git LFS pointer, and not the data. Fetch that with `git lfs pull`.": (
        "",
        (b"version https://git-lfs",),
    ),
    f"a MATLAB file, {_SAVE}": (".mat", (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")),
    f"an HDF5 file, {_SAVE}": (".h5 .hdf5 .hdf .h5ad", (b"\x89HDF",)),
    f"an Arrow or Feather file, {_SAVE}": (".arrow .feather", (b"ARROW1\0", b"\xff\xff\xff\xff")),
    f"an SQLite database, {_SAVE}": (".sqlite .sqlite3", (b"SQLite format 3\0",)),
    f"a TFRecord file, {_SAVE}": (".tfrecord .tfrecords .tfrec", ()),
    f"R data, {_SAVE}": (".rds .rda .rdata", (b"RDX2\n", b"RDX3\n")),
    f"an SPSS, Stata or SAS file, {_SAVE}": (".sav .dta .sas7bdat", ()),
    f"an Avro or ORC file, {_SAVE}": (".avro .orc", (b"Obj\x01",)),
    f"a safetensors file, {_SAVE}": (".safetensors", ()),
    f"spaCy's binary data, {_SAVE}": (".spacy", ()),
}

# The keys by which a tool's JSON is known: those of the document, or of its first entry.
_TOOLS = [
    ("LabelMe", {"shapes", "imagePath"}),
    ("VGG Image Annotator", {"_via_img_metadata"}),
    ("VGG Image Annotator", {"filename", "regions", "file_attributes"}),
    ("VGG Image Annotator", {"filename", "region_shape_attributes"}),
    ("VGG Image Annotator", {"project", "attribute", "file", "metadata"}),
    ("Labelbox", {"data_row", "projects"}),
    ("Labelbox", {"Labeled Data", "Label"}),
    ("Supervisely", {"size", "objects", "tags"}),
    ("SageMaker Ground Truth", {"source-ref"}),
    ("Vertex AI", {"imageGcsUri"}),
    ("Vertex AI", {"classificationAnnotations"}),
    ("Argilla", {"fields", "responses"}),
    ("Argilla", {"annotation", "annotation_agent", "prediction"}),
    ("Label Studio's storage, a file for each task", {"data", "annotations"}),
    ("Label Studio's storage, a file for each task", {"result", "task", "was_cancelled"}),
    ("Datumaro", {"categories", "items"}),
    ("V7 Darwin", {"item", "annotations"}),
    ("FiftyOne's ImageLabelsDataset", {"type", "index", "description"}),
]


def refuse_by_file_type(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(32)
    for what, (suffixes, signatures) in _FILES.items():
        if plain_suffix(path) in suffixes.split() or start.startswith(signatures):
            raise InputError(f"{path} is {what}")


def refuse_by_keys(path: Path, content: Any) -> None:
    if {"image_id", "category_id", "score"} <= first_keys(content) and not isinstance(content, Sheet):
        raise InputError(
            f"{path} is a COCO results file, with a detector's score for each box, which mlcc does not read. "
            "Make a CSV of it with a score for every image and label, such as that of its best box."
        )
    entries = (
        [content, *list(content.values())[:1]] if isinstance(content, dict) else first_records(content)[:1]
    )
    for entry in filter(lambda entry: isinstance(entry, dict), entries):
        tools = [tool for tool, keys in _TOOLS if keys <= entry.keys()]
        # SageMaker's jobs on text have no fixed key, but each field has its metadata beside it.
        if any(f"{key}-metadata" in entry for key in entry):
            tools.append("SageMaker Ground Truth")
        if tools:
            raise InputError(
                f"{path} is in a format that mlcc does not read: that of {tools[0]}. Export the labels as "
                "COCO, or as a table with a column of ids and a column of label names."
                + offered_paths((list(leaves_of(record)) for record in first_records(content)), truth=True)
            )
