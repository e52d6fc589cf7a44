import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from yolov1_cli.errors import YoloError
from yolov1_cli.images import as_array, image_size, read_image, stretch, write_image

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8).repeat(8, axis=0).repeat(8, axis=1)
GREY = RGB[..., 0]


def assert_close(found, expected, tolerance=0):
    assert (found.dtype, found.shape) == (np.uint8, expected.shape)
    assert found.flags.c_contiguous
    assert np.abs(found.astype(int) - expected).mean() <= tolerance


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    image, path = Image.fromarray(RGB), tmp_path / f"фото 1{suffix}"
    image.getexif()[0x0112] = orientation
    options = {".jpg": {"quality": 98, "subsampling": 0}, ".webp": {"lossless": True}}.get(suffix, {})
    image.save(path, exif=image.getexif(), **options)
    expected = ImageOps.exif_transpose(image)
    assert_close(read_image(path), np.asarray(expected), 1.5 if suffix == ".jpg" else 0)
    assert image_size(path) == expected.size
    with path.open("rb") as file:
        assert_close(as_array(Image.open(file)), read_image(path))


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "L"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.png", "LA"), ("a.png", "P"), ("a.bmp", "1")],
)
def test_every_colour_mode_becomes_rgb(tmp_path, name, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / name, quality=98)
    assert_close(read_image(tmp_path / name), np.asarray(image.convert("RGB")), 1.5)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("name", "kind", "white"),
    [("a.png", "uint16", 65535), ("a.tif", "uint16", 65535), ("a.tif", "float32", 1), ("a.tif", "float32", 255)],
)
def test_every_depth_becomes_eight_bits(tmp_path, pixels, name, kind, white):
    deep = (pixels * (white / 255)).astype(kind)
    lossless = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name == "a.tif" else []
    cv2.imwrite(str(tmp_path / name), deep if deep.ndim == 2 else deep[..., ::-1], lossless)
    assert_close(read_image(tmp_path / name), np.broadcast_to(np.atleast_3d(pixels), RGB.shape))
    assert image_size(tmp_path / name) == (48, 32)


@pytest.mark.parametrize(("at_least", "shape"), [((40, 60), (60, 40)), ((41, 60), (120, 80)), ((200, 10), (480, 320))])
def test_a_reduced_jpeg_is_never_smaller_than_asked(tmp_path, at_least, shape):
    image = Image.new("RGB", (480, 320), (250, 20, 0))
    image.getexif()[0x0112] = 6
    image.save(tmp_path / "a.jpg", exif=image.getexif())
    assert_close(read_image(tmp_path / "a.jpg", at_least), np.full((*shape, 3), (250, 20, 0)), 2)


@pytest.mark.parametrize("options", [{"format": "JPEG"}, {"format": "JPEG", "progressive": True}, {"format": "PNG"}])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_a_file_that_is_cut_off_is_refused(tmp_path, options, share):
    path = tmp_path / "cut.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (128, 128, 3), dtype=np.uint8)).save(path, **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    for at_least in (None, (16, 16)):
        with pytest.raises(YoloError, match=r"cut\.jpg: does not decode"):
            read_image(path, at_least)


def test_an_absent_file_is_named(tmp_path):
    for function in (read_image, image_size):
        with pytest.raises(YoloError, match=r"gone\.jpg: cannot be read"):
            function(tmp_path / "gone.jpg")


@pytest.mark.parametrize("size", [(37, 23), (300, 11), (900, 700)])
def test_stretching_keeps_positions_and_averages_noise_away(size):
    image = np.zeros((601, 803, 3), np.uint8)
    image[..., 0] = np.linspace(0, 255, 803).round()
    image[..., 1] = np.random.default_rng(0).integers(0, 256, (601, 803))
    found = stretch(image, *size)
    assert found.shape == (size[1], size[0], 3)
    assert np.abs(found[0, :, 0] - (np.arange(size[0]) + 0.5) / size[0] * 255).max() < 2
    if size[1] < 100:  # one bilinear step would leave two thirds of the noise
        assert found[..., 1].std() < image[..., 1].std() / 4


def test_a_written_image_reads_back(tmp_path):
    write_image(tmp_path / "图.PNG", RGB)
    assert_close(np.asarray(Image.open(tmp_path / "图.PNG")), RGB)
    with pytest.raises(YoloError, match="suffix"):
        write_image(tmp_path / "a.txt", RGB)
