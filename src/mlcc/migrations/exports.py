"""The metadata of older ONNX files. Their graphs need no change."""

import json


def migrated_metadata(metadata: dict[str, str]) -> dict[str, str]:
    return _from_1(metadata) if metadata["format_version"] == "1" else metadata


def _from_1(metadata: dict[str, str]) -> dict[str, str]:
    """Version 1 did not say how the run read its tables, nor which labels have no threshold."""
    preprocessing = json.loads(metadata["preprocessing"])
    inputs = "texts" if "tokenizer" in metadata else "images" if "pixels" in preprocessing else "embeddings"
    reading = {
        "inputs": inputs,
        "text_column": "text" if inputs == "texts" else None,
        "dimensions": None,
        "ids_in_folder": False,
    }
    added = {"engine": "torch", "undecided": "[]", "reading": json.dumps(reading)}
    return added | metadata | {"preprocessing": json.dumps({"decoding": 1} | preprocessing)}
