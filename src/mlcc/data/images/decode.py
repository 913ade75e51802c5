"""Image files in, upright 8-bit RGB out."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageStat, TiffImagePlugin, UnidentifiedImageError

from mlcc.console import progress
from mlcc.data.images.depth import LATEST_DECODING, Decoding, as_8_bits, highest
from mlcc.errors import InputError

MAX_PIXELS = 178_956_970  # Pillow's own limit
# Told apart by content. Pillow knows more, but some of those, such as EPS, start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_CHECKED_AT_ONCE = 256
_TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NEARLY_WHITE = 230  # of 255
_JPEG_START = b"\xff\xd8"
_JFIF_AT_72_DPI = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x01\x00\x48\x00\x48\x00\x00"

# Pillow warns from half its limit on, which a large photo or a satellite scene reaches.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF|Metadata Warning|Truncated File", module="PIL")


class _BadImage(InputError):
    """Holds the cause."""


def load_image(
    source: str | Path | bytes | Image.Image,
    *,
    at_least: int | None = None,
    decoding: Decoding = LATEST_DECODING,
) -> Image.Image:
    """From a path, a file's content, or an image that is open already.

    With `at_least`, a JPEG may come smaller, down to that many pixels a side.
    """
    if isinstance(source, Image.Image):
        return upright_rgb(source, decoding)
    try:
        return _decode(source if isinstance(source, bytes) else Path(source), at_least, decoding)
    except _BadImage as cause:
        name = f"of {len(source):,} bytes" if isinstance(source, bytes) else source
        raise InputError(f"Cannot read the image {name}: {cause}.") from None


def resized_to_square(image: Image.Image, size: int) -> np.ndarray:
    """The whole image as size × size × 3 pixels: a centre crop would cut labelled objects off.

    It is resized by Pillow, since cached features and the users of an ONNX file rely on those very pixels.
    """
    return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


def find_bad_images(paths: Sequence[Path]) -> dict[int, str]:
    """The cause, by position, for each image that `load_image` would refuse."""
    causes: list[str | None] = []
    workers = min(8, os.cpu_count() or 1)
    with progress("Checking images", len(paths)) as advance, ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(paths), _CHECKED_AT_ONCE):
            causes += pool.map(_fault, paths[start : start + _CHECKED_AT_ONCE])
            advance(len(causes) - start)
    return {position: cause for position, cause in enumerate(causes) if cause}


def _fault(path: Path) -> str | None:
    try:
        _decode(Path(path), at_least=1, decoding=LATEST_DECODING)
    except _BadImage as cause:
        return str(cause)
    return None


def _decode(source: Path | bytes, at_least: int | None, decoding: Decoding) -> Image.Image:
    """A JPEG is decoded at down to an eighth of its size, which is quicker and still reads every byte."""
    # Path.is_file raises on a name that is too long.
    if isinstance(source, Path) and not os.path.isfile(source):  # noqa: PTH113
        raise _BadImage("missing")
    too_large = _BadImage(f"too large, at over {MAX_PIXELS:,} pixels")
    try:
        with _open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if at_least is not None:
                image.draft(None, (at_least, at_least))
            return upright_rgb(image, decoding)
    except (_BadImage, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        empty = not (len(source) if isinstance(source, bytes) else source.stat().st_size)
        raise _BadImage("empty" if empty else "not an image in a format that mlcc reads") from None
    except PermissionError:
        raise _BadImage("no permission to read it") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise _BadImage("cut off" if "truncated" in str(error).lower() else f"damaged ({error})") from None


def _open(source: Path | bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS)
    except UnidentifiedImageError:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            if file.read(2) != _JPEG_START:
                raise
            # Pillow trips over a mistyped resolution in the EXIF, but looks there only where JFIF gives none.
            return Image.open(io.BytesIO(_JPEG_START + _JFIF_AT_72_DPI + file.read()), formats=["JPEG"])


def upright_rgb(image: Image.Image, decoding: Decoding = LATEST_DECODING) -> Image.Image:
    # A fourth band that a TIFF does not declare to be alpha is data, such as the infrared of an aerial photo.
    tags = getattr(image, "tag_v2", None)
    may_be_transparent = decoding > 1 and (tags is None or ExifTags.Base.ExtraSamples in tags)
    if isinstance(image, ImageFile.ImageFile) and _has_16_bit_channels(image):
        image = _from_16_bit_channels(image, decoding)
    else:
        image = _upright(image)
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image)
        image = _with_alpha(as_8_bits(deep, decoding), _alpha_by_key(deep, image.info.get("transparency")))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if may_be_transparent:
            image = _on_a_ground(image)
    image = image.convert("RGB")
    image.info = {}  # with its orientation, it would be turned again
    return image


def _on_a_ground(image: Image.Image) -> Image.Image:
    """As a viewer shows it: on white, or on black where what is drawn is itself white."""
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image
    is_white = alpha.getbbox() and ImageStat.Stat(image.convert("L"), alpha).mean[0] > _NEARLY_WHITE
    return Image.alpha_composite(Image.new("RGBA", image.size, "black" if is_white else "white"), image)


def _alpha_by_key(values: np.ndarray, key: Any) -> np.ndarray | None:
    """A PNG may name one grey value or colour as transparent, in place of an alpha channel."""
    return None if key is None else np.uint8(255) * (np.atleast_3d(values) != key).any(2)


def _with_alpha(pixels: np.ndarray, alpha: np.ndarray | None) -> Image.Image:
    return Image.fromarray(pixels if alpha is None else np.dstack([pixels, alpha]))


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes all the other tags anew, and fails on one of the wrong type."""
    image.load()  # a TIFF turns itself here, and drops the tag
    try:
        tag = image.getexif().get(ExifTags.Base.Orientation, 1)
        turn = _TURN_BY_ORIENTATION.get(int(tag[0] if isinstance(tag, bytes) else tag))
    except Exception:  # unreadable tags do not harm the pixels, and Pillow's parser raises many kinds
        turn = None
    return image if turn is None else image.transpose(turn)


def _has_16_bit_channels(image: ImageFile.ImageFile) -> bool:
    """Colour or alpha in a PNG or TIFF that is not loaded yet. Loading keeps only each value's high byte."""
    if not image.tile or image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.tag_v2[ExifTags.Base.BitsPerSample][0] == 16
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _from_16_bit_channels(image: ImageFile.ImageFile, decoding: Decoding) -> Image.Image:
    if image.tile[0].args == "LA;16B":  # grey and alpha are four bytes, as an 8-bit RGBA pixel is
        parts = _unpacked(image, lambda _: "RGBA").astype(np.uint16)
        grey, opacity = (parts[..., at] << 8 | parts[..., at + 1] for at in (0, 2))
        return _with_alpha(as_8_bits(grey, decoding), _alpha_in_8_bits(opacity))
    tags = getattr(image, "tag_v2", None)
    by_libtiff = image.tile[0].codec_name == "libtiff"
    little_endian = sys.byteorder == "little" if by_libtiff else tags is not None and tags.prefix == b"II"
    own_order, other_order = "LB" if little_endian else "BL"

    def high_bytes(order: str) -> np.ndarray:
        return _unpacked(image, lambda layout: f"{layout.partition(';')[0]};16{order}".upper())

    high, key = high_bytes(own_order), image.info.get("transparency")
    values = high.astype(np.uint16) << 8
    lacks_low_bytes = by_libtiff and tags is not None and tags.get(ExifTags.Base.PlanarConfiguration) == 2
    if decoding == 1 and high[..., :3].max() > 4095 >> 8:
        return Image.fromarray(high[..., :3])
    if not lacks_low_bytes:
        values |= high_bytes(other_order)
    elif highest(high[..., :3]) > 4095 >> 8:
        values |= high
    else:
        raise _BadImage("a compressed TIFF with 12 bits in separate colour planes; save it as a PNG")
    alpha = _alpha_in_8_bits(values[..., 3]) if image.mode == "RGBA" else _alpha_by_key(values, key)
    return _with_alpha(as_8_bits(values[..., :3], decoding), alpha)


def _alpha_in_8_bits(alpha: np.ndarray) -> np.ndarray:
    """Some writers leave the alpha of a 16-bit file in 8 or 12 bits, as they do its colours."""
    opaque = top if (top := int(alpha.max())) in (255, 4095) else 65535
    return np.rint(alpha * (255 / opaque)).astype(np.uint8)


def _unpacked(image: ImageFile.ImageFile, change: Callable[[str], str]) -> np.ndarray:
    """The file decoded afresh and upright, with a change to the layout that Pillow takes its bytes in."""
    assert image.fp is not None
    again = Image.open(image.fp, formats=_FORMATS)
    again.seek(image.tell())
    tiles: list[Any] = again.tile
    again.tile = [
        tile._replace(
            args=change(tile.args) if isinstance(tile.args, str) else (change(tile.args[0]), *tile.args[1:])
        )
        for tile in tiles
    ]
    return np.asarray(_upright(again))
