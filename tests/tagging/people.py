"""Stand-ins for the person who answers: they look the truth up."""

import itertools
from pathlib import Path

import pandas as pd

TOPICS = {
    "food": ["pizza", "a sandwich", "pasta", "some soup"],
    "animal": ["the dog", "a horse", "my cat", "a rabbit"],
    "vehicle": ["the bus", "a truck", "my car", "a bicycle"],
}
_OTHERS = ["the window", "a letter", "Monday", "the rain", "my key"]


def sentences():
    """272 distinct texts in `body`, and a column of 0 and 1 for each topic."""
    things = [*itertools.chain(*TOPICS.values()), *_OTHERS]
    pairs = list(itertools.permutations(things, 2))
    truth = {topic: [int(not set(pair).isdisjoint(own)) for pair in pairs] for topic, own in TOPICS.items()}
    return pd.DataFrame({"body": [f"We talked about {one} and {other}" for one, other in pairs], **truth})


class Person:
    def __init__(self, truth, key_of):
        self.truth, self.key_of = truth, key_of

    @classmethod
    def of_pictures(cls, table):
        """Knows a picture by its file's name, wherever it lies."""
        truth = pd.read_csv(table, index_col=0)
        return cls(truth.rename(lambda key: Path(key).name), lambda path: path.name)

    @classmethod
    def of_sentences(cls):
        return cls(sentences().set_index("body"), str)

    def answer(self, tagger, label, count, *, check=False, about=None):
        """Returns the ids that were asked. `about` is the true label, where the tagger calls it otherwise."""
        keys = tagger.ask(label, count, check=check)
        truth = self.truth[about or label]
        tagger.answer_many(label, {key: truth[self.key_of(tagger.item(key))] for key in keys})
        return keys

    def teach(self, tagger, label, count, about=None):
        return [key for _ in range(count // 10) for key in self.answer(tagger, label, 10, about=about)]

    def check(self, tagger, label):
        """Everything that the tagger asks for."""
        keys = []
        while count := status_of(tagger, label).to_check:
            keys += self.answer(tagger, label, count, check=True)
        return keys


def status_of(tagger, label):
    return next(each for each in tagger.status() if each.name == label)
