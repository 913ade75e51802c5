from hypothesis import given
from hypothesis import strategies as st

from mlcc.report.names import distinct_short_names, named

PARTS = st.sampled_from(["Diseases of the ", "heart ", "hearth/", "1", "2", "x" * 30, "_left", "_right"])


@given(
    st.sets(st.lists(PARTS, min_size=1, max_size=6).map("".join).map(str.strip), min_size=1),
    st.integers(11, 40),
)
def test_shortened_names_fit_and_still_differ(names, width):
    short = distinct_short_names(list(names), width)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= width
    assert all(text == name for text, name in zip(short, names, strict=True) if len(name) <= width)


def test_what_is_kept_is_what_differs():
    start, end = "Diseases of the circulatory system, ", ", unspecified, first encounter"
    assert distinct_short_names([f"{start}heart{end}", f"{start}aorta{end}"], 18) == [
        "…heart, unspecifi…",
        "…aorta, unspecifi…",
    ]
    assert named([f"{start}heart{end}", "aorta"]) == f"{start}heart{end} and aorta"
