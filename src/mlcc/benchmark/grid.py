"""A grid file, checked whole before any run starts. docs/reference/grid.md describes it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mlcc.errors import InputError, check_choice
from mlcc.nn.heads import HEADS
from mlcc.nn.methods import METHODS
from mlcc.plugins import NAME_PATTERN, import_plugins
from mlcc.training.settings import describe, read_toml, resolve
from mlcc.training.task import needs_teacher

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
TEACHER_MODEL = "ssgrl"
_TEACHER_SUFFIX = "-teacher"
_WHERE_TO_SET = {
    "model": "`models` in [[tables]]",
    "method": "`methods` in [[tables]]",
    "seed": "`seeds` in [[tables]]",
    "options": "`options` in [variants]",
}


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, fields: Any) -> Any:
        for key in fields if isinstance(fields, dict) else ():
            check_choice("key", key, cls.model_fields)
        return fields


class Dataset(_StrictModel):
    format: Literal["table", "coco2014", "visual-genome", "digits"] = "table"
    train: str | None = None
    test: str | None = None
    images: str | None = None
    text: str | None = None
    embeddings: str | None = None
    test_embeddings: str | None = None
    reading: dict[str, Any] = {}
    group: str | None = None
    folder: str | None = None
    split: str | None = None
    labels: int | None = Field(None, ge=1, le=500)
    paper: Literal["coco", "visual-genome"] | None = None
    test_share: float = Field(0.2, gt=0, lt=1)
    spare_test: bool = False
    rows: int | None = Field(None, ge=10)
    known: float = Field(1.0, gt=0, le=1)
    settings: dict[str, Any] = {}

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.format != "table" and (self.text is not None or self.embeddings or self.reading):
            raise InputError(f"The format {self.format!r} takes no `text`, `embeddings` or `reading`.")
        if self.test_embeddings and not (self.test and self.embeddings):
            raise InputError("`test_embeddings` holds the vectors of `test`, and goes with `embeddings`.")
        if self.labels and self.format != "visual-genome":
            raise InputError("`labels` is the number of Visual Genome's commonest names, and only for that.")
        return self

    @property
    def name_in_paper(self) -> str | None:
        """The paper's data set whose figures stand beside this one's."""
        return self.paper or {"coco2014": "coco", "visual-genome": "visual-genome"}.get(self.format)

    @property
    def own_settings(self) -> dict[str, Any]:
        if self.text is None and self.embeddings is None:
            return self.settings
        return self.settings | {"inputs": "embeddings" if self.text is None else "texts"}


class Variant(_StrictModel):
    method: str
    options: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    teacher: str | bool = False  # a teacher's name, or True for one that is trained with `options`

    @model_validator(mode="after")
    def _options_reach_a_run(self) -> Self:
        if self.options and isinstance(self.teacher, str):
            raise InputError(
                f"The options would do nothing, as it learns from {self.teacher!r}. Write teacher = true to "
                "train a teacher with them, or delete them."
            )
        return self


class Cell(NamedTuple):
    """One run of a grid."""

    dataset: str
    model: str
    method: str  # a method's name, or a variant's
    seed: int

    def __str__(self) -> str:
        return f"{self.dataset}/{self.model}/{self.method}/seed-{self.seed}"


class TableSpec(_StrictModel):
    title: str = "Results"
    datasets: list[str] | None = None
    models: list[str] = Field(min_length=1)
    methods: list[str] = Field(min_length=1)
    seeds: list[int] = Field([0], min_length=1)
    more_seeds: dict[str, list[int]] = {}

    def cells(self, dataset: str, model: str, method: str) -> list[Cell]:
        seeds = dict.fromkeys(self.seeds + self.more_seeds.get(method, []))
        return [Cell(dataset, model, method, seed) for seed in seeds]

    def cells_on(self, dataset: str) -> Iterator[Cell]:
        for model in self.models:
            for method in self.methods:
                yield from self.cells(dataset, model, method)


class Grid(_StrictModel):
    title: str = "Benchmark"
    plugins: list[str] = []
    settings: dict[str, Any] = {}
    model_settings: dict[str, dict[str, Any]] = {}
    teacher_settings: dict[str, Any] = {}
    datasets: dict[Name, Dataset] = Field(min_length=1)
    variants: dict[Name, Variant] = {}
    tuning: dict[str, list[dict[str, Any]]] = {}
    tables: list[TableSpec] = Field(min_length=1)

    def datasets_of(self, table: TableSpec) -> list[str]:
        return table.datasets or list(self.datasets)

    def cells(self) -> list[Cell]:
        return self.with_teachers(cell for table in self.tables for cell in self._cells_of(table))

    def with_teachers(self, cells: Iterable[Cell]) -> list[Cell]:
        """Return these cells and their teachers, each once, with a teacher before its students."""
        ordered: list[Cell] = []
        for cell in cells:
            ordered += filter(None, (self.teacher_of(cell), cell))
        return list(dict.fromkeys(ordered))

    def teacher_of(self, cell: Cell) -> Cell | None:
        variant = self._variant(cell.method)
        if variant.teacher:
            name = cell.method + _TEACHER_SUFFIX if variant.teacher is True else variant.teacher
            return cell._replace(model=TEACHER_MODEL, method=name)
        return cell._replace(model=TEACHER_MODEL) if needs_teacher(resolve(self.given(cell))) else None

    def candidates(self, cell: Cell) -> list[dict[str, Any]]:
        """Return the settings to try for a cell. A student has one, since its teacher uses the options."""
        given = self.given(cell)
        if self.teacher_of(cell):
            return [given | {"options": {}}]
        tried = self.tuning.get(self._tuned_as(cell.method), [{}])
        return [given | {"options": given["options"] | options} for options in tried]

    def _cells_of(self, table: TableSpec) -> Iterator[Cell]:
        for dataset in self.datasets_of(table):
            yield from table.cells_on(dataset)

    def _implied_teachers(self) -> dict[str, Variant]:
        """The teachers of the variants that say `teacher = true`."""
        return {
            name + _TEACHER_SUFFIX: student.model_copy(
                update={"teacher": False, "settings": student.settings | self.teacher_settings}
            )
            for name, student in self.variants.items()
            if student.teacher is True
        }

    def _tuned_as(self, name: str) -> str:
        """An implied teacher takes its student's entry under [tuning], as it takes its options."""
        return name.removesuffix(_TEACHER_SUFFIX) if name in self._implied_teachers() else name

    def _variant(self, name: str) -> Variant:
        variants = self.variants | self._implied_teachers()
        check_choice("method or variant", name, METHODS.with_names(*variants))
        return variants.get(name) or Variant(method=name)

    def given(self, cell: Cell) -> dict[str, Any]:
        """The settings and options that the grid names for a cell, before any tuning."""
        check_choice("data set", cell.dataset, self.datasets)
        variant = self._variant(cell.method)
        shared = self.settings | self.model_settings.get(cell.model, {})
        shared |= self.datasets[cell.dataset].own_settings | variant.settings
        own = {"model": cell.model, "method": variant.method, "options": variant.options, "seed": cell.seed}
        if clash := own.keys() & shared.keys():
            raise InputError(f"{min(clash)!r} cannot be among the settings. Use {_WHERE_TO_SET[min(clash)]}.")
        return shared | own

    def check(self) -> None:
        if len({len(candidates) for candidates in self.tuning.values()}) > 1 or [] in self.tuning.values():
            raise InputError("Every method under [tuning] needs the same number of candidates, to be fair.")
        for name in [*self.tuning, *(name for table in self.tables for name in table.more_seeds)]:
            self._variant(name)
        if twice := sorted(self.variants.keys() & self._implied_teachers().keys()):
            raise InputError(
                f"`teacher = true` already makes the variant {twice[0]!r}. Delete or rename yours."
            )
        if self.teacher_settings and not self._implied_teachers():
            raise InputError(
                "[teacher_settings] is for the variants with `teacher = true`, and there are none. Add "
                "that to a variant, or delete the section."
            )
        for name in self.model_settings:
            check_choice("model", name, HEADS)
        for cell in self.cells():
            teacher = self.teacher_of(cell)
            if teacher and (
                self.teacher_of(teacher)
                or {self.given(each)["method"] for each in (cell, teacher)} != {"dclr"}
            ):
                raise InputError(
                    f"{cell.method!r} and its teacher must both be dclr, and the teacher no student."
                )
            for given in self.candidates(cell):
                resolve(given)
        self._check_tuning_is_not_missed()

    def _unused_tuning(self) -> set[str]:
        tuned = {self._tuned_as(cell.method) for cell in self.cells() if not self.teacher_of(cell)}
        return self.tuning.keys() - tuned

    def _check_tuning_is_not_missed(self) -> None:
        """A row that was meant to be tuned, and is not, would make its table unfair."""
        unused = self._unused_tuning()
        for cell in self.cells():
            name = self._tuned_as((self.teacher_of(cell) or cell).method)
            for meant in unused & {cell.method, self._variant(cell.method).method}:
                if name not in self.tuning:
                    raise InputError(
                        f"No run uses tuning.{meant}, so {cell.method!r} would not be tuned. Rename the "
                        f'entry to "{name}" to tune it, or delete the entry.'
                    )

    def idle_entries(self) -> list[str]:
        """Entries that reach no run, and change no result."""
        idle = [f"tuning.{name}" for name in self._unused_tuning()]
        models = {cell.model for cell in self.cells()}
        idle += [f"model_settings.{name}" for name in self.model_settings.keys() - models]
        for table in self.tables:
            idle += [f"more_seeds.{name}" for name in table.more_seeds.keys() - set(table.methods)]
        return sorted(set(idle))


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["loc"] == ("tables",):
        return "It needs at least one table, each under a line [[tables]] with double brackets."
    if own := first.get("ctx", {}).get("error"):
        return f"{'.'.join(map(str, first['loc']))}: {own}" if first["loc"] else str(own)
    return f"{describe(error)}."


def read_grid(path: Path, engine: str | None = None) -> Grid:
    """An `engine` other than "auto" joins the settings of every run."""
    fields = read_toml(path)
    try:
        grid = Grid(**fields)
        import_plugins(grid.plugins, path.parent)
        if engine not in (None, "auto"):
            grid = grid.model_copy(update={"settings": grid.settings | {"engine": engine}})
        grid.check()
    except ValidationError as error:
        raise InputError(f"{path}: {_cause(error)}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return grid
