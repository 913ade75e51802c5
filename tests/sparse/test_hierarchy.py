import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import mlcc
from mlcc.calibration.ordering import put_in_order
from mlcc.data import Table
from mlcc.data.entries import entries_of
from mlcc.data.hierarchy import Hierarchy
from mlcc.data.hierarchy_files import as_hierarchy, read_hierarchy
from tests.doc_pages import blocks
from tests.sparse.simulated import as_dicts, top

PARENTS = {"cat": ["pet"], "dog": ["pet"], "pet": ["animal"], "owl": ["animal"]}
LEAVES, ALL = ["cat", "dog", "owl"], ["cat", "dog", "owl", "pet", "animal"]
PAIRS = [(child, parent) for child, (parent,) in PARENTS.items()]
OBO = """format-version: 1.2

[Term]
id: cat
namespace: a
is_a: pet ! a pet
relationship: eats owl

[Term]
id: dog
namespace: a
is_a: pet {source="x"}
relationship: part_of pack

[Term]
id: pack
namespace: b

[Term]
id: pet
namespace: a
relationship: part_of animal

[Term]
id: dodo
is_obsolete: true
is_a: animal

[Term]
id: owl
is_a: animal

[Typedef]
id: part_of
is_a: overlaps
""".replace("id: owl\n", "id: owl\nnamespace: a\n")


def table(pairs, header="", separator=","):
    return header + "".join(separator.join(pair) + "\n" for pair in pairs)


def animals(rows=1500, seed=0):
    """Scores for the three leaves, which are off in different ways."""
    rng = np.random.default_rng(seed)
    z = rng.normal([-1, -2, -2.5], 2.5, (rows, 3))
    return (rng.random(z.shape) < expit(z)).astype(float), expit(z * [1, 2, 0.6] + [-1, 2, 1])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("h.csv", table(PAIRS, "child,parent\n")),
        ("h.csv", table([pair[::-1] for pair in PAIRS], "Parent,Child\n")),
        ("h.csv", table([*PAIRS, ("animal", "")], "label,parent_id\n")),
        ("h.csv", table([(a, "x", b) for a, b in PAIRS], "child,remark,parent\n")),
        ("h.tsv", table(PAIRS, separator="\t")),
        ("h.obo", OBO),
    ],
)
def test_files(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_hierarchy(tmp_path / name).parents == PARENTS | {"animal": []}


@pytest.mark.parametrize(
    ("hierarchy", "cause"),
    [
        ({"cat": "pet", "pet": "cat"}, "its own ancestor"),
        ({"a": "b"}, "is in the hierarchy"),
        ([1, 2], "should be the path"),
    ],
)
def test_refusals(hierarchy, cause):
    with pytest.raises(mlcc.InputError, match=cause):
        mlcc.Calibrator(hierarchy=hierarchy).fit(*animals(20)[::-1], labels=LEAVES)


@given(
    st.sets(
        st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(lambda pair: pair[0] < pair[1]), min_size=1
    ),
    st.integers(0, 99),
)
def test_passing_up_and_ordering_on_any_graph(pairs, seed):
    rng, names = np.random.default_rng(seed), list(map(str, range(8)))
    hierarchy = Hierarchy.from_pairs([(str(a), str(b)) for a, b in pairs], "pairs")
    step = np.eye(8)
    step[tuple(zip(*pairs, strict=True))] = 1
    reaches = np.linalg.matrix_power(step, 8) > 0
    p, y = rng.random((6, 8)), (rng.random((6, 8)) < 0.2) @ reaches
    listed = top(p, 3)
    for values, expected in ((p, p), (listed, listed.toarray())):
        found = hierarchy.passed_up(Table(None, names, values)).values
        assert np.array_equal(
            found if values is p else found.toarray(), (expected[:, :, None] * reaches).max(1)
        )

    edges, ordered, whole = hierarchy.edges(names), p.copy(), top(p, 8)
    put_in_order(ordered.reshape(-1), entries_of(p).edge_blocks(edges))
    assert (ordered[:, edges.children] <= ordered[:, edges.parents]).all()
    assert (((ordered - y) ** 2).sum(1) <= ((p - y) ** 2).sum(1) + 1e-3).all()
    alone = p[2].copy()
    put_in_order(alone, entries_of(p[2:3]).edge_blocks(edges))
    assert np.array_equal(alone, ordered[2])
    put_in_order(whole.data, entries_of(whole).edge_blocks(edges))
    assert whole.toarray() == pytest.approx(ordered)


@pytest.mark.filterwarnings("ignore:No threshold")
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("goal", [{}, {"f1": True}, {"recall": 0.7}, {"precision": 0.8}], ids=str)
def test_the_output_is_in_order_and_guarantees_survive(goal, sparse):
    (y, scores), (new_y, new) = animals(), animals(20_000, seed=1)
    if sparse:
        scores, new = top(scores, 2), top(new, 2)
    calibrator = mlcc.Calibrator(hierarchy=PARENTS, sparse=sparse, **goal).fit(scores, y, labels=LEAVES)
    calibrator = pickle.loads(pickle.dumps(calibrator))
    assert calibrator.labels_ == ALL and calibrator.n_features_in_ == 3
    for found in (calibrator.predict_proba(new), calibrator.predict(new)):
        found = pd.DataFrame(found.toarray() if sparse else found, columns=ALL).fillna(0)
        assert all((found[child] <= found[parent]).all() for child, parent in PAIRS)
    result = mlcc.evaluate(new_y, new, calibrator=calibrator)
    assert result.per_label["animal"]["positives"] == new_y.any(axis=1).sum()
    for rate in goal.keys() - {"f1"}:
        rates = [row[rate] for row in result.per_label.values() if row[rate] is not None]
        assert len(rates) >= 4 and min(rates) >= goal[rate] - 0.01


def test_an_unseen_label_is_passed_up_too():
    y, scores = animals(300)
    truth = [[name for name, true in zip(LEAVES, row, strict=True) if true] for row in y]
    calibrator = mlcc.Calibrator(sparse=True, hierarchy=PARENTS | {"hamster": "pet"}).fit(
        as_dicts(top(scores, 2), LEAVES), truth
    )
    (found,) = calibrator.predict_proba([{"hamster": 0.7}])
    assert list(found) == ["hamster", "pet", "animal"] and sorted(found.values()) == list(found.values())


def test_the_commands_add_the_ancestors(tmp_path, cli):
    y, scores = animals(300)
    paths = [tmp_path / name for name in ("s.csv", "t.csv", "h.obo", "c.json", "p.csv")]
    pd.DataFrame(scores, columns=LEAVES).to_csv(paths[0], index_label="id")
    pd.DataFrame(y, columns=LEAVES).to_csv(paths[1], index_label="id")
    paths[2].write_text(OBO)
    assert "adds 2 labels" in cli("calibrate", *paths[:2], "--hierarchy", paths[2], "--out", paths[3]).stderr
    paths[2].unlink()
    assert not cli("apply", paths[3], paths[0], "--out", paths[4]).returncode
    assert pd.read_csv(paths[4])[ALL].to_numpy() == pytest.approx(mlcc.load(paths[3]).predict_proba(scores))
    assert json.loads(cli("evaluate", *paths[:2], "--calibrator", paths[3], "--json").stdout)["labels"] == ALL


def test_real_proteins_come_out_in_order_at_no_cost(shared):
    folder = shared / "data/proteins"
    scores, truth = mlcc.read_scores(folder / "scores.csv"), mlcc.read_labels(folder / "labels.csv")
    ontology = folder / "IDPO_disorder_function.obo"
    children, parents = read_hierarchy(ontology).edges(scores.labels)
    plain, ordered = (mlcc.Calibrator(hierarchy=each).assess(scores, truth) for each in (None, ontology))
    assert (plain.probabilities[:, children] > plain.probabilities[:, parents]).any(axis=1).mean() > 0.2
    assert (ordered.probabilities[:, children] <= ordered.probabilities[:, parents]).all()
    assert ordered.after.brier <= plain.after.brier


@pytest.mark.parametrize(
    ("text", "parents"),
    [
        ("Our terms,2026\nparent,child\npet,cat\n", {"pet": [], "cat": ["pet"]}),
        ("sep=,\nparent_id,child_id\npet,cat\n", {"pet": [], "cat": ["pet"]}),
        ("childcare,parenting\n", {"parenting": [], "childcare": ["parenting"]}),
    ],
)
def test_a_header_is_found_below_a_title_and_not_among_the_labels(tmp_path, text, parents):
    (tmp_path / "tree.csv").write_text(text)
    assert as_hierarchy(tmp_path / "tree.csv").parents == parents


def test_two_spellings_of_one_label_would_break_its_line():
    with pytest.raises(mlcc.InputError, match="both 'Pet' and 'pet'"):
        as_hierarchy({"cat": "pet", "Pet": "animal"})


def test_several_namespaces_stop_and_one_at_a_time_is_right(shared, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(shared / "cases/files/cafa", tmp_path / "cafa", copy_function=shutil.copyfile)
    )
    command = blocks("docs/guides/hierarchy.md", "sh")[1].split()[1:]
    refused = cli(*(word.removeprefix("mf_") for word in command))
    assert refused.returncode == 2 and "one namespace at a time" in refused.stderr
    exec(blocks("docs/guides/hierarchy.md", "python")[0], {})
    result = json.loads(cli(*command, "--json").stdout)
    assert result["before"]["micro_f1"] == result["after"]["micro_f1"] == 1
    assert mlcc.load("mf.json").predict_proba([{"GO:0001001": 0.99}])[0]["GO:0001001"] > 0.95


def test_namespaces_do_not_stop_rows_that_were_studied_in_each(tmp_path):
    (tmp_path / "h.obo").write_text(OBO)
    calibrator, scores = mlcc.Calibrator("platt", hierarchy=tmp_path / "h.obo"), [[0.9, 0.2, 0.8]] * 3
    names = ["cat", "dog", "pack"]
    with pytest.raises(mlcc.InputError, match="no term of 'b' for 1 of its 3 rows"):
        calibrator.fit(scores, [[1, 0, 1], [0, 1, 1], [1, 0, 0]], labels=names)
    calibrator.fit(scores, [[1, 0, 1], [0, 1, 1], [1, 0, np.nan]], labels=names)
    assert calibrator.labels_ == [*names, "pet", "animal"]


@pytest.mark.parametrize("name", ["Cat", "felis"])
def test_a_label_under_another_name_is_refused(tmp_path, name):
    (tmp_path / "h.obo").write_text(OBO.replace("id: cat\n", "id: cat\nalt_id: felis\n"))
    y, scores = animals(100)
    calibrator = mlcc.Calibrator("platt", hierarchy=tmp_path / "h.obo")
    with pytest.raises(mlcc.InputError, match=f"'{name}', which the hierarchy calls 'cat'"):
        calibrator.fit(scores, y, labels=[name, "dog", "owl"])
    assert calibrator.fit(scores, y, labels=LEAVES).labels_ == ALL


def test_parents_in_the_first_column_need_a_header(tmp_path):
    lines = "".join(f"{parent},{child}\n" for child, parent in PAIRS)
    (tmp_path / "tree.csv").write_text(lines)
    with pytest.raises(mlcc.InputError, match="head the columns 'parent' and 'child'"):
        as_hierarchy(tmp_path / "tree.csv")
    (tmp_path / "tree.csv").write_text("parent,child\n" + lines)
    assert as_hierarchy(tmp_path / "tree.csv").parents == PARENTS | {"animal": []}


@pytest.mark.parametrize(
    ("name", "text"), [("h.csv", "child,parent\nкот,зверь\n"), ("h.obo", "[Term]\nid: кот\nis_a: зверь\n")]
)
def test_the_encoding_applies_to_the_hierarchy(cli, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    files = {name: text, "s.csv": "id,кот\na,0.9\nb,0.2\n", "y.csv": "id,кот\na,1\nb,0\n"}
    for file, content in files.items():
        (tmp_path / file).write_text(content, encoding="cp1251")
    cli("calibrate", "s.csv", "y.csv", "--hierarchy", name, "--encoding", "cp1251", "--out", "c.json")
    assert mlcc.load("c.json").labels_ == ["кот", "зверь"]
