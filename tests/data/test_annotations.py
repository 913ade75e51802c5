import json

import numpy as np
import pytest

from mlcc import InputError, read_labels
from mlcc.data.images.locate import list_images, locate_images
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from tests.data.samples import ANNOTATIONS, IDS, LABELS, TRUTH, as_cells, cells, class_folders, marks

BOX = " 0.5 0.5 0.1 0.1\n"


def test_five_exports_of_one_data_set_agree(shared):
    def content(name):
        table = read_labels(shared / "data/voc100" / name)
        assert all(path.is_file() for path in locate_images(table, shared / "data/voc100" / name))
        return {(key.removesuffix(".jpg"), label): value for (key, label), value in cells(table).items()}

    coco = content("coco/instances_default.json")
    assert (len(coco), sum(coco.values())) == (2000, 164)
    for name in ("cvat/annotations.xml", "yolo", "openimages/all_bounding_boxes.csv", "coco"):
        assert content(name) == coco, name
    voc = content("voc")
    assert [(voc[pair], coco[pair]) for pair in coco if voc[pair] != coco[pair]] == [(None, 1)] * 15


def test_both_uc_merced_files_agree_and_find_their_images(shared):
    folder = shared / "data/ucmerced"
    text, book = (read_labels(folder / f"LandUse_Multilabeled.{ending}") for ending in ("txt", "xlsx"))
    assert text.values.shape == (2100, 17) and cells(text) == cells(book)
    paths = locate_images(text, folder / "LandUse_Multilabeled.txt", folder / "images")
    assert [path.stem for path in paths if path.is_file()] == text.ids


def test_coco_orders_labels_by_id_and_offers_its_image_ids(tmp_path):
    path = ANNOTATIONS["coco"](tmp_path, IDS, LABELS, TRUTH)
    table = read_labels(path, id="image_id", ignore="dog")
    assert (table.ids, table.labels) == (["10", "11", "12", "13"], ["cat", "potted plant"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco["images"].pop(0), "image_id 10, which the file does not list"),
        (lambda coco: coco["categories"].append({"id": 1, "name": "hen"}), "category id 1 is given twice"),
        (lambda coco: coco["categories"][0].update(name=None), "a label with no name"),
        (lambda coco: coco.pop("annotations"), "has no labels"),
    ],
)
def test_broken_coco(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_labels(changed_coco(tmp_path, change))


def test_annotations_in_place_of_scores_are_noticed(tmp_path, write):
    with pytest.raises(InputError, match="swapped"):
        read_scored(ANNOTATIONS["coco"](tmp_path, IDS, LABELS, TRUTH), write("id,cat\na,0.5"))


def test_voc_difficult_objects_parts_and_stale_names(write):
    def thing(name, difficult, inner=""):
        return f"<object><name>{name}</name><difficult>{difficult}</difficult>{inner}</object>"

    objects = thing("cat", 1) + thing("dog", 1) + thing("dog", 0, "<part><name>head</name></part>")
    path = write(f"<annotation><filename>old.jpg</filename>{objects}</annotation>", "voc/new.xml")
    assert cells(read_labels(path.parent)) == {("new", "cat"): None, ("new", "dog"): 1}


def test_yolo_splits_and_images_with_no_text_file(tmp_path, write):
    write("names:\n  0: no\n  1: dog\n", "data.yaml")
    write(f"0{BOX}", "labels/train/a.txt"), write(f"1{BOX}", "labels/val/a.txt")
    images = [write("", f"images/{name}") for name in ("train/a.jpg", "train/b.png", "val/a.jpg")]
    for path, rows in ((tmp_path / "labels/train", 2), (tmp_path / "data.yaml", 3), (tmp_path, 3)):
        table = read_labels(path)
        assert (table.labels, table.values.tolist()) == (["no", "dog"], [[1, 0], [0, 0], [0, 1]][:rows])
        assert [file.resolve() for file in locate_images(table, path)] == images[:rows]


def test_yolo_without_names_and_with_slips(write):
    folder = write(f"10{BOX}2{BOX}", "deep/down/yolo/a.txt").parent
    assert (read_labels(folder).labels, read_labels(folder).omits_unused_labels) == (["2", "10"], True)
    write("cat\ndog\n", "deep/down/yolo/classes.txt")
    with pytest.raises(InputError, match="line 1 has label 10"):
        read_labels(folder)
    write("1 0.5", "deep/down/yolo/a.txt")
    with pytest.raises(InputError, match=r"a\.txt, line 1"):
        read_labels(folder)


def test_yolo_folders_below_a_split_keep_their_images_and_names(tmp_path, write):
    write("names: [cat, dog]", "data.yaml")
    write(f"0{BOX}", "labels/train/site1/a.txt"), write(f"1{BOX}", "labels/val/site2/day/a.txt")
    names = ("train/site1/a.jpg", "train/site1/b.jpg", "val/site2/day/a.jpg")
    images = [write("", f"images/{name}") for name in names]
    for place, split, rows in (
        ("", None, 3),
        ("", "train", 2),
        ("labels", None, 3),
        ("labels/train/site1", None, 2),
    ):
        table = read_labels(tmp_path / place, split=split)
        assert (table.labels, list(marks(table).values())) == (["cat", "dog"], ["10", "00", "01"][:rows])
        assert [file.resolve() for file in locate_images(table, tmp_path / place)] == images[:rows]


@pytest.mark.parametrize("prefix", ["autosplit_", "fold1_"])
def test_yolo_lists_of_images_are_splits(tmp_path, write, prefix):
    ANNOTATIONS["yolo"](tmp_path, IDS, LABELS, TRUTH)
    (
        write("./images/a.jpg\n./images/c.jpg\n", f"{prefix}train.txt"),
        write("images\\b.jpg", f"{prefix}val.txt"),
    )
    assert cells(read_labels(tmp_path)) == as_cells(IDS, LABELS, TRUTH)
    split = f"{prefix}train".removeprefix("autosplit_")
    assert read_labels(tmp_path, split=split).ids == ["a.jpg", "c.jpg"]


@pytest.mark.parametrize("points", ["0.5 0.5 0.1 0.1", "0.1 0.1 0.2 0.1 0.2 0.2"])
def test_yolo_predictions_are_no_truth(write, points):
    with pytest.raises(InputError, match=r"confidence 0\.83.*predictions"):
        read_labels(write(f"0 {points} 1\n1 {points} 0.83", "labels/a.txt").parent)


@pytest.mark.parametrize("ends", [("0.3 0.3 2", "0.3 0.3 1"), ("0.4", "-1.2")], ids=["keypoints", "angles"])
def test_yolo_lines_with_more_than_a_box_are_truth(write, ends):
    lines = (f"{label} 0.5 0.5 0.1 0.1 {end}" for label, end in enumerate(ends))
    assert marks(read_labels(write("\n".join(lines), "labels/a.txt").parent)) == {"a": "11"}


def changed_coco(folder, change):
    path = ANNOTATIONS["coco"](folder, IDS, LABELS, TRUTH)
    change(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("root", "parent", "more"), [("pets", "pets", []), ("cat", "cat", []), ("hen", "none", ["hen"])]
)
def test_roboflows_root_category_is_no_label(tmp_path, root, parent, more):
    def change(coco):
        for category in coco["categories"]:
            category["supercategory"] = parent
        coco["categories"].append({"id": 0, "name": root, "supercategory": "none"})

    assert read_labels(changed_coco(tmp_path, change)).labels == [*more, *LABELS]


def test_lvis_knows_only_the_labels_that_were_checked(tmp_path):
    def change(coco):
        for image, absent in zip(coco["images"], ([3], [], [1, 5], []), strict=True):
            image["neg_category_ids"] = absent

    assert list(marks(read_labels(changed_coco(tmp_path, change))).values()) == ["10?", "11?", "0?0", "?11"]


@pytest.mark.parametrize("keys", [["annotations"], ["annotations", "categories"]])
def test_a_coco_list_of_images_can_be_scored(tmp_path, keys):
    path = changed_coco(tmp_path, lambda coco: [coco.pop(key) for key in keys])
    assert list_images(path)[0] == IDS


def test_voc_image_sets(tmp_path, write, cli):
    ANNOTATIONS["voc"](tmp_path, IDS, LABELS, TRUTH)
    for name, text in {"train": "a\nc", "val": "b", "trainval": "a\nb\nc", "cat_val": "b  1\nd -1"}.items():
        write(text, f"ImageSets/Main/{name}.txt")
    assert "--split" in cli("labels", tmp_path).stderr
    for path in (tmp_path, tmp_path / "Annotations"):
        assert marks(read_labels(path, split="train")) == {"a.jpg": "100", "c.jpg": "000"}
    assert list_images(tmp_path, options=ReadOptions(split="trainval"))[0] == IDS[:3]
    with pytest.raises(InputError, match=r"no split 'test'.* It has 'train', 'trainval', 'val'\."):
        read_labels(tmp_path, split="test")


def test_a_split_of_a_file_that_has_none_is_refused(tmp_path):
    with pytest.raises(InputError, match="not divided"):
        read_labels(ANNOTATIONS["coco"](tmp_path, IDS, LABELS, TRUTH), split="val")


@pytest.mark.parametrize("kind", ["coco", "cvat", "label studio", "prodigy binary", "fiftyone"])
@pytest.mark.parametrize("flag", ["label_column", "truth_column"])
def test_a_column_that_annotations_lack_is_refused(tmp_path, kind, flag):
    with pytest.raises(InputError, match=f"{flag}="):
        read_labels(ANNOTATIONS[kind](tmp_path, IDS, LABELS, TRUTH), **{flag: "other"})


def test_only_voc_annotations_decide_which_images_are_scored(tmp_path, write):
    image, mask = write("", "JPEGImages/a.jpg"), write("", "Annotations/a.png")
    assert list_images(tmp_path)[1] == [mask, image]
    write("<annotation/>", "Annotations/a.xml")
    assert list_images(tmp_path)[1] == [image]


def test_cvat_subsets_and_checkboxes(write, cli):
    box = "<attributes><attribute><name>wet</name><input_type>checkbox</input_type></attribute></attributes>"
    labels = f"<label><name>cat</name>{box}</label><label><name>dog</name></label>"
    images = "".join(
        f'<image name="{name}" subset="{subset}"><box label="cat">'
        f'<attribute name="wet">{wet}</attribute></box></image>'
        for name, subset, wet in (("a.jpg", "Train", "true"), ("b.jpg", "Test", "false"))
    )
    path = write(
        f"<annotations><meta><project><labels>{labels}</labels></project></meta>{images}</annotations>",
        "t.xml",
    )
    assert marks(read_labels(path, split="test")) == {"b.jpg": "10"}
    assert "--label-column cat" in cli("labels", path).stderr
    assert cells(read_labels(path, label_column="cat")) == {
        ("a.jpg", "wet"): 1,
        ("b.jpg", "wet"): 0,
    }


def test_a_folder_per_class(tmp_path, write):
    class_folders(tmp_path, IDS, LABELS, TRUTH)
    write("other pixels, a name", "dog/a.jpg"), write("new", "loose.jpg"), write("Pets", "README.txt")
    table = read_labels(tmp_path)
    assert table.labels == LABELS and all(path.is_file() for path in locate_images(table, tmp_path))
    assert marks(table) == {
        "cat/a.jpg": "100",
        "cat/b.jpg": "110",
        "dog/a.jpg": "010",
        "dog/d.jpg": "011",
        "loose.jpg": "???",
    }


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("all/seg_train/seg_train", "all/seg_test")])
def test_class_folders_below_splits(tmp_path, write, train, test):
    names = [f"{train}/bus/1.jpg", f"{train}/train/2.jpg", f"{test}/bus/1.jpg", f"{test}/3.jpg"]
    for name in names:
        write("same", name)
    assert marks(read_labels(tmp_path)) == dict(zip(names, ["10", "01", "10", "??"], strict=True))
    assert read_labels(tmp_path, split=train.rpartition("/")[2]).ids == names[:2]
    assert read_labels(tmp_path / train).labels == ["bus", "train"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a.jpg", "test/b.jpg"], "no folder per class"),
        (["images/a.jpg", "masks/a.png"], "no folder per class"),
        (["site1/a.jpg", "site1/labels.csv", "site2/b.jpg"], "may hold their labels"),
    ],
)
def test_other_folders_are_no_classes(tmp_path, write, names, message):
    for name in names:
        write("x", name)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path)


def test_scores_meet_one_split_of_class_folders(tmp_path, write):
    for name in ("train/cat/a.jpg", "train/dog/b.jpg", "val/cat/a.jpg", "val/dog/c.jpg"):
        write(name, f"pets/{name}")
    scores = write("image,dog,cat\nc.jpg,0.5,0.5\na.jpg,0.5,0.5")
    assert read_scored(scores, tmp_path / "pets", ReadOptions(split="val")).truth.tolist() == [[1, 0], [0, 1]]


def test_real_splits_and_class_folders(shared):
    aquarium = shared / "data/aquarium"
    test = read_labels(aquarium, split="test")
    assert len(test) == 63 and np.array_equal(test.values, read_labels(aquarium / "test").values)
    scenes = read_labels(shared / "data/ucmerced/images")
    assert len(scenes) == 2100 and scenes.values.sum(axis=0).tolist() == [100] * 21


def test_open_images_names_and_unverified_pairs(write):
    write("/m/1,Cat\n/m/2,Dog\n", "oidv7-class-descriptions.csv")
    header = "ImageID,Source,LabelName,Confidence\n"
    table = read_labels(write(header + "a,verification,/m/1,1\nb,verification,/m/2,0"))
    assert cells(table) == {("a", "Cat"): 1, ("a", "Dog"): None, ("b", "Cat"): None, ("b", "Dog"): 0}
    with pytest.raises(InputError, match="human-verified"):
        read_labels(write(header + "a,machine,/m/1,0.7"))


@pytest.mark.slow
def test_coco2014_drops_images_with_no_annotation(tmp_path):
    from mlcc.benchmark.datasets.coco2014 import read_coco2014

    with pytest.raises(InputError, match="instances_train2014"):
        read_coco2014(tmp_path)
    for split in ("train2014", "val2014"):
        (tmp_path / split).mkdir()
        path = ANNOTATIONS["coco"](tmp_path / "annotations", IDS, LABELS, TRUTH)
        path.rename(path.with_name(f"instances_{split}.json"))
    train, test = read_coco2014(tmp_path)
    assert (train.ids[-1], test.ids) == (
        "train2014/d.jpg",
        ["val2014/a.jpg", "val2014/b.jpg", "val2014/d.jpg"],
    )
    assert (train.labels, train.values.tolist()) == (LABELS, TRUTH[[0, 1, 3]].tolist())


@pytest.fixture
def genome(tmp_path, write):
    numbers = [*range(1, 21), 1592]
    entries = [{"image_id": number, "objects": [{"names": [" Tree"]}]} for number in numbers]
    entries[0]["objects"] += [{"names": ["zebra"]}] * 3 + [{"names": [f"n{n:03}"]} for n in range(600)]
    write(json.dumps(entries), "objects.json")
    for number in numbers:
        write("", f"{'VG_100K' if number % 2 else 'VG_100K_2'}/{number}.jpg")
    return tmp_path


@pytest.mark.slow
def test_visual_genome_keeps_the_500_names_of_most_images(genome):
    from mlcc.benchmark.datasets.visual_genome import read_visual_genome

    train, test = read_visual_genome(genome)
    assert train.labels == test.labels == ["tree", *(f"n{n:03}" for n in range(499))]
    assert (len(train), len(test), len({*train.ids, *test.ids})) == (18, 2, 20)
    assert all((genome / key).is_file() and "1592" not in key for key in train.ids + test.ids)
    assert read_visual_genome(genome)[1].ids == test.ids


@pytest.mark.slow
def test_visual_genome_with_the_community_split(genome, write):
    from mlcc.benchmark.datasets.visual_genome import read_visual_genome

    write('{"1.jpg": [0, 499], "2.jpg": [3], "1592.jpg": [1]}', "split/vg_category_500_labels_index.json")
    write("1.jpg\n1592.jpg\n", "split/train_list_500.txt"), write("2.jpg\n", "split/test_list_500.txt")
    train, test = read_visual_genome(genome, genome / "split")
    assert (train.ids, test.ids, len(test.labels)) == (["VG_100K/1.jpg"], ["VG_100K_2/2.jpg"], 500)
    assert (np.flatnonzero(train.values).tolist(), np.flatnonzero(test.values).tolist()) == ([0, 499], [3])
