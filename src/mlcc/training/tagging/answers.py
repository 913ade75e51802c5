"""A tagger's answers, in the store. They are filed under each input's content, so a file may move."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from mlcc.data.answers.store import NO, UNSURE, YES, Answer, Question, Store, open_store, timestamp

TEACH, CHECK = "teach", "check"
Value = bool | None  # None is unsure
_CELLS: dict[Value, str] = {True: YES, False: NO, None: UNSURE}
_VALUES = {cell: value for value, cell in _CELLS.items()}


class Answers:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._table, self._newest = 0, -1
        self._origins: dict[tuple[str, str], str] = {}
        self._values: dict[str, dict[str, Value]] = defaultdict(dict)
        with open_store(file, write=True) as store:
            self._table = next(iter(store.tables()), None) or store.add_table()
            self._catch_up(store)

    def of(self, label: str) -> dict[str, Value]:
        """Return a label's answers, by the digest of each input."""
        return self._values[label]

    def digests(self, origin: str | None = None) -> set[str]:
        """Return the digests of the inputs that were asked about: all, or only those with this `origin`."""
        return {digest for (digest, _), own in self._origins.items() if origin in (None, own)}

    def refresh(self) -> None:
        """Take in what other processes have added."""
        with open_store(self._file) as store:
            self._catch_up(store)

    def add(self, label: str, values: Mapping[str, Value], origins: Mapping[str, str], who: str) -> None:
        """Store the answers in one transaction.

        `origins` says for each digest whether it teaches or checks.
        """
        with open_store(self._file, write=True) as store:
            self._catch_up(store)
            known = self.of(label)
            if all(digest in known and known[digest] == value for digest, value in values.items()):
                return
            for digest, value in values.items():
                if (digest, label) not in self._origins:
                    store.add_question(self._table, Question(digest, label, origins[digest]))
                origin = self._origins.get((digest, label), origins[digest])
                answer = Answer(_CELLS[value], who, timestamp(), "command", self._newest)
                newest = store.add_answer(self._table, Question(digest, label, origin), answer)
        # The copy in memory is updated only now that the transaction has been committed.
        self._newest = newest
        known.update(values)
        for digest in values:
            self._origins.setdefault((digest, label), origins[digest])

    def _catch_up(self, store: Store) -> None:
        if (newest := store.newest_answer()) == self._newest:
            return
        self._newest, self._origins, self._values = newest, {}, defaultdict(dict)
        for history in store.histories(self._table):
            digest, label, origin = history.question
            self._origins[digest, label] = origin
            if history.answers:
                self._values[label][digest] = _VALUES[history.value]
