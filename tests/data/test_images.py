import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mlcc
from mlcc import InputError
from mlcc.data import Table
from mlcc.data.images.decode import find_bad_images, load_image, upright_rgb
from mlcc.data.images.locate import list_images, locate_images

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
PIXELS[:2, :2], PIXELS[-2:, -2:] = 0, 255  # a single pixel would not count towards the range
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


def png_of_16_bits(values):
    """Written by hand, as Pillow cannot. Each line is filtered against the pixel to its left."""
    height, width, channels = values.shape
    lines = values.astype(">u2").view(np.uint8).reshape(height, width, -1)
    filtered = np.diff(lines, axis=1, prepend=np.uint8(0)).reshape(height, -1)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\x01" + line.tobytes() for line in filtered)),
        b"IEND",
    ]
    framed = [
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def directory(tags, order="<"):
    """TIFF's and EXIF's header with its tags, each as (type, count, bytes)."""
    start, entries, extra = 8 + 2 + 12 * len(tags) + 4, b"", b""
    for tag, (kind, count, data) in sorted(tags.items()):
        if len(data) > 4:
            data, extra = struct.pack(order + "I", start + len(extra)), extra + data
        entries += struct.pack(order + "HHI4s", tag, kind, count, data)
    head = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    return head + entries + bytes(4) + extra


def tiff_of_16_bits(values, order="<", deflate=False, planar=False, orientation=1):
    height, width, channels = values.shape
    planes = values.transpose(2, 0, 1) if planar else [values]
    strips = [plane.astype(order + "u2").tobytes() for plane in planes]
    strips = [zlib.compress(strip) for strip in strips] if deflate else strips
    sizes = [len(strip) for strip in strips]
    numbers = {256: [width], 257: [height], 258: [16] * channels, 259: [8 if deflate else 1], 262: [2]}
    numbers |= {273: np.cumsum([512, *sizes[:-1]]), 274: [orientation], 277: [channels], 278: [height]}
    numbers |= {279: sizes, 284: [2 if planar else 1]} | ({338: [2]} if channels == 4 else {})
    tags = {tag: (3, len(each), np.array(each, order + "u2").tobytes()) for tag, each in numbers.items()}
    return directory(tags, order).ljust(512, b"\0") + b"".join(strips)


def with_alpha(values):
    return np.dstack([values, np.full(values.shape[:2], 65535)])


@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize(
    "encode",
    [
        png_of_16_bits,
        lambda values: png_of_16_bits(with_alpha(values)),
        tiff_of_16_bits,
        lambda values: tiff_of_16_bits(values, ">"),
        lambda values: tiff_of_16_bits(values, deflate=True),
        lambda values: tiff_of_16_bits(with_alpha(values), ">", deflate=True),
        lambda values: tiff_of_16_bits(values, planar=True),
        lambda values: tiff_of_16_bits(np.rot90(values), deflate=True, orientation=6),
    ],
)
def test_colour_in_16_bits_equals_its_8_bit_copy(write, encode, white):
    path = write(encode(np.rint(PIXELS * (white / 255))), "a.png")
    np.testing.assert_array_equal(load_image(path), PIXELS)
    with Image.open(path) as image:
        np.testing.assert_array_equal(upright_rgb(image), PIXELS)


def test_12_bit_grey_with_alpha_equals_its_8_bit_copy(write):
    path = write(png_of_16_bits(with_alpha(np.rint(GREY * (4095 / 255)))), "a.png")
    np.testing.assert_array_equal(load_image(path), np.dstack([GREY] * 3))


def test_12_bits_that_cannot_be_reached_are_refused(write):
    bright, dim = (
        write(tiff_of_16_bits(PIXELS * np.uint16(factor), deflate=True, planar=True), f"{factor}.tif")
        for factor in (257, 16)
    )
    np.testing.assert_array_equal(load_image(bright), PIXELS)
    assert "separate colour planes" in find_bad_images([dim])[0]


def test_the_shared_cases_of_pixels(shared):
    def pixels(name, **how):
        return np.asarray(load_image(shared / f"cases/files/pixels/{name}.png", **how))

    assert np.unique(pixels("black_on_transparent")).tolist() == [0, 255]
    assert np.unique(pixels("hidden_red").reshape(-1, 3), axis=0).tolist() == [[0, 0, 255], [255, 255, 255]]
    assert (pixels("dim") != pixels("dim_hot_pixel")).any(2).sum() == 1
    assert not pixels("black_on_transparent", decoding=1).any()
    means = [pixels(name, decoding=1).mean() for name in ("dim", "dim_hot_pixel")]
    assert means == pytest.approx([124.5, 8.0], abs=0.1)


DRAWN = GREY > 200


@pytest.mark.parametrize(
    "content",
    [
        encoded(Image.fromarray(np.dstack([0 * PIXELS, np.uint8(255) * DRAWN])), "TIFF"),
        encoded(Image.fromarray(np.dstack([0 * PIXELS, np.uint8(255) * DRAWN])), "WEBP", lossless=True),
        encoded(Image.fromarray(np.dstack([0 * GREY, np.uint8(255) * DRAWN])), "PNG"),
        encoded(Image.fromarray(np.uint8(9) * ~DRAWN).convert("P"), "GIF", transparency=9),
        encoded(Image.fromarray(np.uint8(9) * ~DRAWN), "PNG", transparency=9),
        encoded(Image.fromarray(np.uint16(999) * ~DRAWN), "PNG", transparency=999),
        png_of_16_bits(np.dstack([0 * GREY, 65535 * DRAWN])),
        png_of_16_bits(np.dstack([0 * PIXELS, 65535 * DRAWN])),
        tiff_of_16_bits(np.dstack([0 * PIXELS, 4095 * DRAWN])),
    ],
    ids=["tiff", "webp", "grey", "palette", "key", "16-bit key", "16-bit grey", "16-bit", "12-bit"],
)
def test_a_black_drawing_on_any_transparent_ground_lies_on_white(content):
    np.testing.assert_array_equal(load_image(content), np.dstack([255 * ~DRAWN] * 3))


def test_a_white_drawing_lies_on_black_and_half_transparent_pixels_are_blended():
    white = np.dstack([np.full_like(PIXELS, 255), GREY])
    np.testing.assert_array_equal(load_image(Image.fromarray(white)), np.dstack([GREY] * 3))
    alpha = GREY[..., None] / 255
    blended = load_image(Image.fromarray(np.dstack([PIXELS, GREY])))
    np.testing.assert_allclose(blended, alpha * PIXELS + (1 - alpha) * 255, atol=1)


def test_a_fourth_band_that_is_not_declared_as_alpha_hides_nothing():
    content = tiff_of_16_bits(257 * np.dstack([PIXELS, GREY[::-1]]).astype(int))
    extra_samples, private_tag = struct.pack("<HH", 338, 3), struct.pack("<HH", 65000, 3)
    np.testing.assert_array_equal(load_image(content.replace(extra_samples, private_tag, 1)), PIXELS)


@pytest.mark.parametrize(
    ("deep", "hot"),
    [
        (np.uint16(GREY * (4095 / 255)), 65535),
        (np.uint16(GREY), 256),
        (np.uint16(GREY // 32) * 257, 60000),
        (np.int32(GREY), -1),
        (np.float32(GREY / 255), 1.01),
        (np.float32(GREY / 255 - 0.5), -9999),
        (np.uint16(PIXELS * (4095 / 255)), 65535),
    ],
)
def test_a_hot_pixel_changes_no_other(deep, hot):
    spoiled = deep.copy()
    spoiled[20, 30] = hot
    files = (
        png_of_16_bits(a) if a.ndim == 3 else encoded(Image.fromarray(a), "TIFF") for a in (deep, spoiled)
    )
    assert np.not_equal(*map(load_image, files)).any(2).sum() <= 1


@given(st.sampled_from([255, 256, 1024, 4095, 4096, 16384]) | st.integers(200, 60000))
def test_a_little_more_light_never_changes_the_brightness_much(top):
    dim, bright = (load_image(Image.fromarray(np.uint16(GREY * (t / 255)))) for t in (top, top * 1.01))
    assert np.mean(bright) == pytest.approx(np.mean(dim), rel=0.05)


@pytest.mark.parametrize(
    "tags",
    [
        {0x011A: (2, 3, b"72\0")},  # a resolution as text
        {0x011A: (1, 1, b"H"), 0x0128: (3, 1, b"\2\0")},  # as one byte
        {0x010F: (5, 1, struct.pack("<II", 1, 2))},  # the maker's name as a fraction
        {0x8769: (2, 4, b"abc\0")},  # a pointer as text
        {0x0112: (2, 2, b"6\0")},  # the orientation itself as text
        {0x0112: (1, 1, b"\6")},
    ],
)
def test_a_mistyped_exif_tag_leaves_a_photo_readable_and_upright(write, tags):
    turned = Image.fromarray(np.rot90(PIXELS))
    exif = b"Exif\0\0" + directory({0x0112: (3, 1, b"\6\0")} | tags)
    path = write(encoded(turned, "JPEG", exif=exif), "a.jpg")
    expected = np.rot90(Image.open(io.BytesIO(encoded(turned, "JPEG"))), -1)
    assert find_bad_images([path]) == {}
    np.testing.assert_array_equal(load_image(path), expected)
    np.testing.assert_array_equal(upright_rgb(load_image(path)), expected)


def test_exif_that_is_no_exif_is_passed_over(write):
    path = write(encoded(Image.fromarray(PIXELS), "PNG", exif=b"Exif\0\0nonsense"), "a.png")
    np.testing.assert_array_equal(load_image(path), PIXELS)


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


@pytest.mark.posix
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


def test_no_id_leads_out_of_the_folder_of_images(locate, tmp_path):
    ids = [tmp_path / "all/a.jpg", "x/../b.jpg", "../all/c.jpg", tmp_path / "own/d.jpg", "../own/e.jpg"]
    files = ["all/a.jpg", "all/b.jpg", "all/c.jpg", "own/d.jpg", "own/e.jpg"]
    found = locate(list(map(str, ids)), files, "all")
    assert found[:3] == files[:3]
    assert not any((tmp_path / path).exists() for path in found[3:])
    assert locate(list(map(str, ids[3:])), ["all/d.jpg", "all/e.jpg"], "all") == ["all/d.jpg", "all/e.jpg"]


def test_a_report_embeds_no_image_from_outside_the_folder(tmp_path, write):
    inside, outside = (
        write(encoded(Image.fromarray(PIXELS), "PNG"), name) for name in ("all/a.png", "b.png")
    )
    pictures = []
    for path in (write(outside.read_bytes(), "all/c.png"), outside):
        ids, truth = [str(inside), str(path)], np.eye(2)
        result = mlcc.evaluate(Table(ids, ["a", "b"], truth), Table(ids, ["a", "b"], 0.9 - 0.8 * truth))
        result.to_html(tmp_path / "page.html", images=inside.parent)
        pictures.append((tmp_path / "page.html").read_text().count("data:image/webp"))
    assert pictures[0] == 2 * pictures[1] > 0
