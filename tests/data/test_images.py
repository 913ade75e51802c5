import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from mlcc import InputError
from mlcc.data import Table
from mlcc.data.images import find_bad_images, list_images, load_image, locate_images

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
GREY = PIXELS[..., 0]


def encoded(image, kind, **settings):
    image.save(buffer := io.BytesIO(), kind, **settings)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("RGB", "JPEG"),
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("1", "PNG"),
    ]
    + [("RGB", kind) for kind in ("WEBP", "TIFF", "BMP", "GIF")],
)
def test_every_mode_is_read_as_rgb_by_content(write, mode, kind):
    path = write(encoded(Image.fromarray(PIXELS).convert(mode), kind), "a.JPG")
    with Image.open(path) as image:
        np.testing.assert_array_equal(load_image(path), image.convert("RGB"))
    assert find_bad_images([path]) == {}


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_a_rotated_photo_equals_its_upright_copy(write, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = write(encoded(Image.fromarray(np.rot90(PIXELS)), kind, exif=exif, lossless=True), "a.jpg")
    np.testing.assert_array_equal(load_image(path), PIXELS)


@pytest.mark.parametrize("grey", [GREY, GREY // 32], ids=["bright", "dark"])
@pytest.mark.parametrize(
    ("kind", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("TIFF", "i4")]
)
def test_16_bits_equal_their_8_bit_copy(write, grey, kind, dtype):
    path = write(encoded(Image.fromarray((grey * np.uint16(257)).astype(dtype)), kind), "a.png")
    np.testing.assert_array_equal(load_image(path), np.stack([grey] * 3, -1))


@pytest.mark.parametrize(
    "deep",
    [np.uint16(GREY * (4095 / 255)), np.float32(GREY / 255), np.int32(GREY) * 8 - 1000],
    ids=["12 bits", "float", "signed"],
)
def test_other_depths_are_scaled_to_the_range(write, deep):
    np.testing.assert_array_equal(
        np.array(load_image(write(encoded(Image.fromarray(deep), "TIFF"))))[..., 0], GREY
    )


def test_every_bad_image_is_listed_with_its_cause(write):
    jpeg, png = (encoded(Image.fromarray(PIXELS), kind) for kind in ("JPEG", "PNG"))
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    contents = [jpeg, b"", jpeg[:-300], png[:-300], b"<html>", huge]
    paths = [write(content, f"{number}.jpg") for number, content in enumerate(contents)]
    paths.append(paths[0].with_name("gone.jpg"))
    bad = find_bad_images(paths)
    assert {row: cause[:7] for row, cause in bad.items()} == dict(
        enumerate(["empty", "cut off", "cut off", "not an ", "too lar", "missing"], 1)
    )
    for row, cause in bad.items():
        with pytest.raises(InputError, match=cause):
            load_image(paths[row])


def test_a_folder_lists_its_images_and_no_litter(tmp_path, write):
    for name in ("Thumbs.db", ".DS_Store", "._a.jpg", "__MACOSX/a.jpg", ".cache/a.jpg", "x/a.JPG", "y/a.JPG"):
        write("", name)
    (tmp_path / "y/loop").symlink_to(tmp_path)
    ids, paths = list_images(tmp_path)
    assert paths == [tmp_path / "x/a.JPG", tmp_path / "y/a.JPG"] and len(set(ids)) == 2


@pytest.mark.parametrize(
    "content", ["image\nmy a.jpg\nb.jpg\n", "my a.jpg\nb.jpg", "n,file\n1,my a.jpg\n2,b.jpg"]
)
def test_a_table_of_ids_alone_lists_images(tmp_path, write, content):
    assert list_images(write(content)) == (["my a.jpg", "b.jpg"], [tmp_path / "my a.jpg", tmp_path / "b.jpg"])


@pytest.fixture
def locate(tmp_path, write):
    def run(ids, files, images_dir=None):
        for name in files:
            write("", name)
        table = Table(ids, ["cat"], np.zeros((len(ids), 1)))
        paths = locate_images(table, tmp_path / "t.csv", images_dir and tmp_path / images_dir)
        return [path.relative_to(tmp_path).as_posix() for path in paths]

    return run


def test_ids_need_no_folder_or_extension(locate):
    files = ["all/x/a.png", "all/y/b.JPG"]
    assert locate(["a", "C:\\y\\b.jpg", "gone"], files, "all") == [*files, "all/gone"]
    assert locate(["all\\x\\a", "all/y/b.jpg"], files) == files


def test_a_missing_image_is_not_replaced_by_a_namesake(locate):
    assert locate(["a.jpg", "b.jpg"], ["all/a.jpg", "all/old/b.jpg"], "all") == ["all/a.jpg", "all/b.jpg"]


def test_an_id_that_fits_two_images_names_both(locate):
    with pytest.raises(InputError, match=r"x/a\.jpg.*y/a\.jpg"):
        locate(["a.jpg"], ["all/x/a.jpg", "all/y/a.jpg"], "all")
