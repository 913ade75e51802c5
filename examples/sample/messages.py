"""Write messages.csv, the made-up support messages of the tutorial on tagging, into the current folder."""

import csv
import random
from pathlib import Path

THINGS = ["lamp", "kettle", "jacket", "keyboard", "desk", "blender", "backpack", "printer", "mirror", "tent"]
OPENINGS = ["", "Hello.", "Hi there.", "Good morning.", "Sorry to bother you."]
TOPICS = {
    "late delivery": [
        "My {thing} has still not arrived.",
        "Where is my {thing}? It was due on Monday.",
        "The tracking page for the {thing} has not changed in a week.",
        "I have been waiting three weeks for the {thing}.",
    ],
    "damaged item": [
        "The {thing} came broken.",
        "There is a crack across the {thing}.",
        "The box was crushed, and so was the {thing}.",
        "A piece of the {thing} snapped off on the first day.",
    ],
    "refund": [
        "I want a refund for the {thing}.",
        "Please give me my money back.",
        "When will the price of the {thing} be back on my card?",
        "Can you reimburse me?",
    ],
    "login problem": [
        "I cannot sign in.",
        "My password is not accepted.",
        "The site says that my account is locked.",
        "The reset link never reaches my inbox.",
    ],
}
OTHERS = [
    "The {thing} arrived early, thank you.",
    "Do you have the {thing} in green?",
    "How heavy is the {thing}?",
    "I changed my password, and all is well.",
    "Is the {thing} hard to break?",
]


def messages(count=1000):
    """Distinct texts, each with the topics that it was composed from."""
    rng, found = random.Random(0), {}
    while len(found) < count:
        topics = [topic for topic in TOPICS if rng.random() < 0.3]
        sentences = [rng.choice(TOPICS[topic]) for topic in topics] or [rng.choice(OTHERS)]
        text = " ".join([rng.choice(OPENINGS), *sentences]).format(thing=rng.choice(THINGS))
        found[text.strip()] = topics
    return found


if __name__ == "__main__":
    with Path("messages.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "message"), *((f"m{n}", t) for n, t in enumerate(messages()))])
