import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cropscout.errors import CropScoutError
from cropscout.photos import MAX_BYTES, Photo
from cropscout.v1.common_pb2 import Box, Detection, PhotoSource
from cropscout.v1.detector_pb2 import DetectRequest
from cropscout.v1.ingest_pb2 import CutPortraitsRequest, RenderPreviewRequest

from ..drawings import STORED
from ..helpers import MOTHS, analyse, board, boxes_of, claiming_size, exif_of, matched, saved


def with_hidden_corner(image):
    """Black under full transparency, as editors leave it."""
    image = image.convert("RGBA")
    image.paste((0, 0, 0, 0), (0, 0, 12, 12))
    return image


FORMATS = {
    "mpo": lambda i: saved(i, "MPO", save_all=True, append_images=[i.resize((64, 48))]),
    "heic": lambda i: saved(i, "HEIF", quality=80, enc_params={"preset": "ultrafast"}),
    "cmyk": lambda i: saved(i.convert("CMYK"), quality=90),
    "progressive": lambda i: saved(i, progressive=True, quality=90),
    "grey": lambda i: saved(i.convert("L"), quality=90),
    "16-bit png": lambda i: saved(np.asarray(i.convert("L")).astype(np.uint16) * 257, "PNG"),
    "16-bit tiff": lambda i: saved(np.asarray(i.convert("L")).astype(np.uint16) * 257, "TIFF"),
    "palette": lambda i: saved(i.quantize(256), "PNG"),
    "transparent": lambda i: saved(with_hidden_corner(i), "PNG"),
    "webp": lambda i: saved(i, "WEBP", quality=90),
    "bmp": lambda i: saved(i, "BMP"),
    "padded": lambda i: saved(i, quality=90)[:-2] + bytes(40) + b"\xff\xd9",
    "broken exif": lambda i: saved(i, quality=90, exif=b"Exif\0\0" + bytes(range(90))),
}


def refusal(content):
    with pytest.raises(CropScoutError) as caught:
        Photo(content).decode(1 / 8)
    return caught.value.code


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_decodes_upright(orientation, kind):
    upright = board()[0][:240, :400]
    photo = Photo(saved(STORED[orientation](upright), kind, exif=exif_of({274: orientation})))
    assert (photo.width, photo.height) == (400, 240)
    assert np.abs(photo.decode().astype(int) - upright).mean() < 2.5
    assert photo.decode(0.5).shape == (120, 200, 3)


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_gives_the_same_upright_boxes(clients, pack, orientation):
    pixels, moths = board()
    content = saved(STORED[orientation](pixels), quality=90, exif=exif_of({274: orientation}))
    found = boxes_of(analyse(clients, pack, content))
    assert len(found) == matched(found, moths) == MOTHS


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_gives_the_same_crops_and_overlay(clients, orientation):
    def pictures(photo):
        detect = DetectRequest(photo=photo, min_score=0.05)
        crops = [each.crop for each in clients.detector.Detect(detect).candidates]
        found = [Detection(box=Box(x0=60, y0=40, x1=200, y1=120), label="moth")]
        overlay = clients.ingest.RenderPreview(RenderPreviewRequest(photo=photo, detections=found))
        cut = clients.ingest.CutPortraits(CutPortraitsRequest(photo=photo, boxes=[found[0].box]))
        return crops, overlay.jpeg, cut.portraits[0]

    upright = board()[0][:384, :512]
    turned = saved(STORED[orientation](upright), "PNG", exif=exif_of({274: orientation}))
    wanted = pictures(PhotoSource(content=saved(upright, "PNG")))
    assert any(wanted[0]) and pictures(PhotoSource(content=turned)) == wanted


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_is_analysed_like_the_plain_jpeg(clients, pack, form):
    pixels, moths = board()
    found = boxes_of(analyse(clients, pack, FORMATS[form](Image.fromarray(pixels))))
    assert matched(found, moths) == MOTHS
    # Without colour, a leaf can pass for a moth.
    assert len(found) <= MOTHS + 2 * (form == "grey" or "16-bit" in form)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF"])
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_photo_cut_short_is_refused(kind, share):
    content = saved(board()[0][:256, :256], kind)
    assert refusal(content[: int(len(content) * share)]) == "photo_damaged"


@pytest.mark.parametrize("ending", [bytes(50_000), b"\xff\xd9"], ids=["zeros", "end marker"])
def test_half_a_jpeg_is_refused_however_it_was_closed(ending):
    content = saved(board()[0])
    assert refusal(content[: len(content) // 2] + ending) == "photo_damaged"


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "photo_empty"),
        pytest.param(
            saved(Image.new("RGB", (16, 12)), "TIFF", tiffinfo={254: 1}),
            "photo_unsupported",
            id="raw",
        ),
        (b"%PDF-1.7\n", "photo_unsupported"),
        (b"%!PS-Adobe", "photo_unsupported"),
    ],
)
def test_what_is_not_a_photo_is_refused(content, code):
    assert refusal(content) == code


@pytest.mark.parametrize(
    ("kind", "width", "height"),
    [("JPEG", 15000, 14100), ("JPEG", 65000, 65000), ("PNG", 8001, 8000)],
)
def test_too_many_pixels_are_refused_from_the_header(kind, width, height):
    assert refusal(claiming_size(kind, width, height)) == "photo_too_large"


def test_the_limits_themselves_are_allowed():
    assert Photo(claiming_size("JPEG", 15000, 14000)).width == 15000
    assert Photo(claiming_size("PNG", 8000, 8000)).width == 8000
    assert refusal(saved(board()[0]).ljust(MAX_BYTES + 1)) == "photo_too_large"


@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "BMP"]),
    st.integers(0, 700),
    st.binary(max_size=6),
)
def test_garbled_bytes_decode_or_are_refused_by_us(kind, at, noise):
    content = bytearray(saved(board()[0][:32, :48], kind, exif=exif_of({274: 6})))
    content[at : at + len(noise)] = noise
    try:
        photo = Photo(bytes(content))
        assert photo.decode().shape == (photo.height, photo.width, 3)
    except CropScoutError as error:
        assert error.code.startswith("photo_")


def test_real_files_of_every_format_decode_upright(real_photos):
    files = sorted((real_photos / "photo-formats").iterdir())
    assert len(files) > 10
    for file in files:
        photo = Photo(file.read_bytes())
        expected = ImageOps.exif_transpose(Image.open(io.BytesIO(photo.content)))
        assert photo.decode().shape == (expected.height, expected.width, 3), file.name
        assert (photo.width, photo.height) == expected.size, file.name
