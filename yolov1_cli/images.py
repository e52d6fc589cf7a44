"""The one image decoder. Images are upright RGB arrays of shape (H, W, 3) and type uint8.

OpenCV is imported on first use: reading a dataset needs only headers.
"""

import io
import struct
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from yolov1_cli.errors import YoloError
from yolov1_cli.files import atomic_file, read_bytes

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})
UNSUPPORTED_SUFFIXES = frozenset({".heic", ".heif", ".avif", ".jxl", ".jp2", ".gif", ".dng", ".cr2", ".nef", ".dcm"})
MAX_PIXELS = 128_000_000
MAX_IMAGE_BYTES = 2**30

_CODECS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP")  # chosen by content, since suffixes often lie
_ORIENTATION_TAG = 0x0112
# EXIF orientation to what makes the stored pixels upright: swap the axes, then mirror x, then mirror y.
_UPRIGHT = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}

# Pillow warns from 89 megapixels; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    """What a file says of its picture. The width and height are as stored, before EXIF rotation."""

    width: int
    height: int
    orientation: int = 1
    kind: str = "other"  # "jpeg" (grey or RGB), "deep tiff" (one that Pillow cannot open), "tiff" or "other"

    @property
    def size(self) -> tuple[int, int]:
        """The upright (width, height)."""
        return (self.height, self.width) if _UPRIGHT[self.orientation][0] else (self.width, self.height)

    def upright_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Move (M, 4) corners from the stored picture to the upright one."""
        swap, *mirrors = _UPRIGHT[self.orientation]
        boxes = boxes[:, [1, 0, 3, 2] if swap else [0, 1, 2, 3]]
        for axis in np.flatnonzero(mirrors):
            boxes[:, [axis, axis + 2]] = self.size[axis] - boxes[:, [axis + 2, axis]]
        return boxes


def read_image(path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """Decode a file. With `at_least` (width, height), a large JPEG may come back smaller, but never under that."""
    data = read_bytes(path, MAX_IMAGE_BYTES)
    try:
        header = _header(io.BytesIO(data))
        if header.kind == "jpeg":
            pixels = _decode_jpeg(data, header, at_least)
        elif header.kind == "deep tiff":
            pixels = _decode_deep_tiff(data)
        else:
            pixels = _rgb(Image.open(io.BytesIO(data), formats=_CODECS))
    except Exception as error:
        raise _failure(path, error) from error
    # Both libraries turn a TIFF upright as they decode it.
    return pixels if header.kind.endswith("tiff") else _upright(pixels, header.orientation)


def as_array(image: Image.Image) -> np.ndarray:
    """The upright RGB pixels of a PIL image, as `read_image` gives them for its file."""
    try:
        return _upright(_rgb(image), _orientation(image))
    except Exception as error:
        raise _failure(getattr(image, "filename", "") or "the image", error) from error


def read_header(path: Path) -> Header:
    """The size and orientation of a picture, without decoding it."""
    try:
        with io.BufferedReader(io.FileIO(path), 2048) as file:
            return _header(file)
    except Exception as error:
        raise _failure(path, error) from error


def image_size(path: Path) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    return read_header(path).size


def stretch(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without keeping the aspect ratio. A large reduction averages pixels."""
    import cv2

    while True:
        # Bilinear steps of at most a half come close to INTER_AREA, several times quicker.
        step = max(width, (image.shape[1] + 1) // 2), max(height, (image.shape[0] + 1) // 2)
        image = cv2.resize(image, step, interpolation=cv2.INTER_LINEAR)
        if step == (width, height):
            return image


def stretch_as_darknet(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """(H, W, channels) to unrounded float32: bilinear between aligned corners, with no averaging."""
    (top, bottom, down), (left, right, across) = _taps(image.shape[0], height), _taps(image.shape[1], width)
    # Flat rows, since NumPy is slow along an axis as short as the channels.
    channels = image.shape[2]
    left, right = ((columns[:, None] * channels + np.arange(channels)).ravel() for columns in (left, right))
    rows = _mix(image[top].reshape(height, -1), image[bottom].reshape(height, -1), down[:, None])
    return _mix(rows.take(left, axis=1), rows.take(right, axis=1), across.repeat(channels)).reshape(height, width, -1)


def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel, the old ones before and after it, and the share of the second."""
    places = np.linspace(0, old - 1, new)
    before = places.astype(np.intp)
    return before, np.minimum(before + 1, old - 1), (places - before).astype(np.float32)


def _mix(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    mixed = np.subtract(second, first, dtype=np.float32)
    mixed *= share
    mixed += first
    return mixed


class Sizing(NamedTuple):
    """How an image becomes a network's input."""

    width: int
    height: int
    as_darknet: bool = False
    dtype: type = np.uint8  # or float32, to keep what Darknet's resize leaves between the 256 levels

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3

    def read(self, path: Path) -> np.ndarray:
        """Decode a file, at reduced size where that does no harm. It averages pixels, which Darknet never does."""
        return read_image(path, None if self.as_darknet else (self.width, self.height))

    def apply(self, image: np.ndarray) -> np.ndarray:
        """An image in this shape and type, from 0 to 255."""
        if not self.as_darknet:
            return stretch(image, self.width, self.height)
        exact = stretch_as_darknet(image, self.width, self.height)
        return exact if self.dtype is np.float32 else np.rint(exact).astype(np.uint8)


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Save in the format that the suffix names, whole or not at all."""
    import cv2

    suffix = path.suffix.lower().replace(".jfif", ".jpg")
    if suffix not in IMAGE_SUFFIXES:
        raise YoloError(f"{path}: pictures cannot be saved with this suffix. Use .jpg or .png.")
    encoded, data = cv2.imencode(
        suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY if suffix == ".pgm" else cv2.COLOR_RGB2BGR)
    )
    if not encoded:
        raise YoloError(f"{path}: this format cannot hold {rgb.shape[1]} x {rgb.shape[0]} pixels. Use .png.")
    with atomic_file(path, durable=False) as scratch:
        scratch.write_bytes(data.tobytes())


def _failure(name: Path | str, error: Exception) -> YoloError:
    """Codecs meet damage with errors of every type."""
    if isinstance(error, Image.DecompressionBombError):
        return YoloError(f"{name}: is past the limit of {MAX_PIXELS:,} pixels. Shrink the image or cut it into tiles.")
    if isinstance(error, OSError) and error.strerror:
        return YoloError(f"{name}: cannot be read ({error.strerror}). Check the path and its permissions.")
    return YoloError(
        f"{name}: does not decode: it is damaged, cut off, or not JPEG, PNG, BMP, TIFF or WebP. "
        "Replace it, or save it again as JPEG or PNG."
    )


def _header(file: BinaryIO) -> Header:
    header = _plain_jpeg_header(file) or _pillow_header(file)
    if header.width * header.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return header


def _plain_jpeg_header(file: BinaryIO) -> Header | None:
    """The commonest case, several times quicker than Pillow: a well-formed JPEG with no EXIF. Else None."""
    if file.read(2) != b"\xff\xd8":
        return None
    while True:
        marker, length = struct.unpack(">HH", file.read(4))
        if not 0xFFC0 <= marker < 0xFFFF or marker in (0xFFE1, 0xFFDA) or length < 2:  # EXIF, or pixels with no size
            return None
        segment = file.read(length - 2)
        if marker <= 0xFFC2:  # the frame header
            bits, height, width, channels = struct.unpack_from(">BHHB", segment)
            return Header(width, height, 1, "jpeg") if bits == 8 and width and height and channels in (1, 3) else None


def _pillow_header(file: BinaryIO) -> Header:
    file.seek(0)
    if file.read(4) in (b"II*\0", b"MM\0*"):
        return _tiff_header(file)
    image = Image.open(file, formats=_CODECS)
    jpeg = image.format in ("JPEG", "MPO") and image.mode != "CMYK"
    if image.format == "TIFF":  # BigTIFF, whose size Pillow gives upright
        return Header(*image.size)
    return Header(*image.size, _orientation(image), "jpeg" if jpeg else "other")


def _tiff_header(file: BinaryIO) -> Header:
    tags = Image.Exif()
    file.seek(0)
    tags.load_from_fp(file)
    orientation = tags.get(_ORIENTATION_TAG)
    header = Header(int(tags[256]), int(tags[257]), orientation if orientation in _UPRIGHT else 1, "tiff")
    try:
        Image.open(file, formats=["TIFF"])
    except Image.UnidentifiedImageError:
        return header._replace(kind="deep tiff")
    return header


def _orientation(image: Image.Image) -> int:
    try:
        value = Image.Image.getexif(image).get(_ORIENTATION_TAG)  # PNG's own method would decode the picture
    except (SyntaxError, ValueError, struct.error):  # damaged EXIF does not spoil the pixels
        return 1
    return int(value) if value in _UPRIGHT else 1


def _decode_jpeg(data: bytes, header: Header, at_least: tuple[int, int] | None) -> np.ndarray:
    import cv2

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    reductions = {
        8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
        4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
        2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    }
    if at_least:
        room = min(side / wanted for side, wanted in zip(header.size, at_least))
        flags |= next((flag for factor, flag in reductions.items() if factor <= room), 0)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError("OpenCV refused the JPEG")
    return pixels


def _decode_deep_tiff(data: bytes) -> np.ndarray:
    import cv2

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("OpenCV refused the TIFF")
    return _eight_bit(pixels if pixels.ndim == 2 else pixels[..., 2::-1])


def _rgb(image: Image.Image) -> np.ndarray:
    """Alpha is dropped, as OpenCV drops it."""
    if image.mode.startswith(("I", "F")):
        return _eight_bit(np.asarray(image))
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB, Pillow warns of a transparent palette
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, 3) of any depth. Wider types have no fixed white: it is the first of 1, 255, 65535 that fits."""
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        pixels = pixels >> 8
    else:
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0).clip(min=0)
        top = float(pixels.max())
        white = next((level for level in (1, 255, 65535) if top <= level * 1.5), top)
        pixels = (pixels * (255 / white)).round().clip(max=255)
    pixels = pixels.astype(np.uint8, order="C")
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation == 1:
        return pixels
    import cv2

    swap, mirror_x, mirror_y = _UPRIGHT[orientation]
    if swap:
        pixels = cv2.transpose(pixels)
    if mirror_x or mirror_y:
        pixels = cv2.flip(pixels, -1 if mirror_x and mirror_y else int(mirror_x))
    return pixels
