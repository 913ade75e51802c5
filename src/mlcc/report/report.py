"""A report is an opening and a list of sections. It is shown as terminal text, a notebook cell or a page."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from mlcc.console import is_verbose, printable
from mlcc.data.names import counted
from mlcc.data.outputs import check_output
from mlcc.files import write_text
from mlcc.report import terminal
from mlcc.report.names import for_a_page
from mlcc.report.page import Opening, Section, render


@dataclass(frozen=True)
class Report:
    """The content of a result. Text and notebook cells show its sentences and tables, and a page all."""

    opening: Opening
    sections: Sequence[Section] = ()
    views: Any = None  # of single labels, which a page's links open: a `Views`, or its like

    def text(self) -> str:
        answer = self.opening.answer
        ending = list(self.opening.notes)
        if answer.next_step:
            ending.append(f"Next: {answer.next_step}")
        # A command is not wrapped, so that it can be copied whole.
        command = f"  {printable(self.opening.command)}" if answer.next_step and self.opening.command else ""
        parts = [
            terminal.paragraphs([answer.headline, *answer.findings, *filter(None, [self.opening.lead])]),
            *(_section_text(section) for section in self.sections if is_verbose() or not section.detail),
            "\n".join(filter(None, [terminal.paragraphs(ending), command])),
        ]
        return "\n\n".join(filter(None, parts))

    def without_go_ahead(self) -> "Report":
        """Drop the next step of a result that failed a gate, unless that step repairs a fault."""
        answer = self.opening.answer
        if answer.mood == "fault":
            return self
        return replace(self, opening=replace(self.opening, answer=replace(answer, next_step="")))

    def cell(self) -> str:
        return render("cell.html", opening=self.opening, sections=self.sections)

    def write_page(self, path: str | Path, title: str) -> None:
        views = {} if self.views is None else {"views": self.views}
        page = render("page.html", title=title, opening=self.opening, sections=self.sections, **views)
        write_text(path, page, "report")


class Reportable(ABC):
    """A result that shows itself: in brief when it is printed, and in full as a page."""

    _title: ClassVar[str]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def _brief_report(self) -> Report: ...

    @abstractmethod
    def _full_report(self, images: str | Path | None) -> Report: ...

    def to_html(
        self,
        path: str | Path,
        *,
        title: str | None = None,
        images: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the report, one file that needs no network.

        Parameters
        ----------
        path : str or Path
            The file to write. It may replace an earlier report that nobody has edited.
        title : str, optional
            The page's title. By default it names the kind of result.
        images : str or Path, optional
            The folder of the images that the rows' ids name. Mistakes are then shown as thumbnails.
        overwrite : bool, default=False
            Whether to replace a file that is anything else.
        """
        check_output(path, "report", overwrite=overwrite)
        with for_a_page():
            report = self._full_report(images)
        report.write_page(path, self._title if title is None else title)

    def __repr__(self) -> str:
        return self._brief_report().text()

    def _repr_html_(self) -> str:
        return self._brief_report().cell()


def more_labels(count: int, where: str = "the report and the JSON list") -> str:
    """The note under a table that shows only the first labels."""
    return f"… and {counted(count, 'more label')}, which {where}." if count > 0 else ""


def more_rows(count: int) -> str:
    """The note under a terminal table that shows only the first rows of the page's table."""
    return f"… and {count:,} more, which the report lists." if count else ""


def _section_text(section: Section) -> str:
    sentences = terminal.paragraphs([*filter(None, [section.title]), *section.paragraphs])
    table = terminal.table(section.table) if section.table else ""
    return "\n".join(filter(None, [sentences, table, section.note]))
