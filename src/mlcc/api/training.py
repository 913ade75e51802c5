"""`mlcc.train`. Training is imported only when it is asked for."""

import inspect
from pathlib import Path
from typing import Any, Literal

from mlcc.api.run import Run
from mlcc.data.options import KEYWORDS, ReadOptions
from mlcc.errors import InputError, did_you_mean


def train(
    data: Any,
    out: str | Path,
    *,
    images: str | Path | None = None,
    text: str | None = None,
    embeddings: Any = None,
    val: Any = None,
    val_embeddings: Any = None,
    val_split: str | None = None,
    group: str | Literal[False] | None = None,
    teacher: str | Path | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Run:
    """Train a calibrated model on images, texts or embeddings, as `mlcc train` does. Needs the `train` extra.

    Parameters
    ----------
    data : str, Path or data frame
        A table, or an annotation file or folder, that gives each row's labels. Some may be unknown. With
        `names=`, a folder of images with no labels will do. With `embeddings`, so will an array of shape
        (n_rows, n_labels).
    out : str or Path
        The run's folder. It must be new or empty, unless `resume` or `overwrite` is set.
    images : str or Path, optional
        The folder of the images. By default they are looked for beside `data`, or for a frame in the
        working directory.
    text : str, optional
        The column of `data` that holds texts, to train on those.
    embeddings : str, Path, data frame or array of shape (n_rows, width), optional
        Vectors to train on, matched to `data` by id where both have ids, and else by position.
    val : str, Path or data frame, optional
        The held-out rows, which give each epoch's figures and fit the calibrator. By default 15% of `data`.
    val_embeddings : str, Path, data frame or array, optional
        The vectors of `val`, unless `embeddings` holds them under their ids.
    val_split : str, optional
        The part of `val` to hold out, such as "val". Without `val`, it is a part of `data`.
    group : str or False, optional
        A column, such as the patient, whose rows stay together on one side of the split. By default a
        repeated identifier beside the labels, if there is one. False treats all rows as independent.
    teacher : str or Path, optional
        A DCLR run with the same labels, whose soft targets the model learns from.
    config : str or Path, optional
        A TOML file of settings.
    resume : bool, default=False
        Finish an interrupted run in `out`. It must have the same data and settings.
    overwrite : bool, default=False
        Replace the run in `out`. A finished run stays usable until the new one is finished, which
        keeps its goal and its held-out rows.
    device : str, optional
        Where it computes, such as "cpu" or "cuda:1". By default a GPU, if there is one.
    **settings
        Any key of a config file, which overrides the file's: `model`, `method`, `backbone`, `preset`,
        `engine`, `epochs`, `out_of_fold`, a goal such as `recall` or `goals`, and the others in the
        reference. Also the keywords of `mlcc.read_labels`, such as `id`, `names` and `label_column`, which
        say how to read `data` and `val` and need fit only one of them. `split` applies to `data` alone.

    Returns
    -------
    Run
        The finished run, as `mlcc.load(out)` gives it.

    Raises
    ------
    InputError
        If a setting, a label or an input cannot be used, or `out` cannot be written. These are checked
        before the training starts.

    Examples
    --------
    >>> import mlcc
    >>> run = mlcc.train("train.csv", "runs/mine", epochs=5)  # doctest: +SKIP
    >>> run = mlcc.train("VOC2012", "runs/voc", split="train", val_split="val")  # doctest: +SKIP
    >>> run.predict(["a.jpg", "b.jpg"]).shape  # doctest: +SKIP
    (2, 20)
    >>> mlcc.train("tickets.csv", "runs/text", text="body").predict("Where is my parcel?")  # doctest: +SKIP
    """
    from mlcc.training.from_files import train_from_files
    from mlcc.training.settings import Settings

    known = [*inspect.signature(train).parameters, *Settings.model_fields, *KEYWORDS]
    known.remove("settings")
    for key in settings:
        if key not in known:
            advice = did_you_mean(key, known) or " help(mlcc.train) says which there are."
            raise InputError(f"Unknown setting or keyword {key!r}.{advice}")
    reading = ReadOptions.from_keywords(**{key: settings.pop(key, None) for key in KEYWORDS})
    finished = train_from_files(
        data,
        out,
        reading,
        images=images,
        text=text,
        embeddings=embeddings,
        val=val,
        val_embeddings=val_embeddings,
        val_split=val_split,
        group=group,
        teacher=teacher,
        config=config,
        resume=resume,
        overwrite=overwrite,
        device=device,
        **settings,
    )
    return Run(out, device=str(finished.devices.device))
