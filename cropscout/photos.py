"""Turn a photo's bytes into upright 8-bit RGB, within the product's limits."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from cropscout.arrays import Pixels
from cropscout.errors import Code, CropScoutError

MAX_BYTES = 64 * 2**20
MAX_JPEG_MEGAPIXELS = 210
MAX_OTHER_MEGAPIXELS = 64
MAX_PREVIEW_PX = 4096
MEDIA_TYPES = {
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "WEBP": "image/webp",
    "TIFF": "image/tiff",
    "BMP": "image/bmp",
    "HEIF": "image/heic",
}
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"}
)
_TO_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_JPEG_MEGAPIXELS * 10**6
# Cameras write broken EXIF all the time, and an oversized photo gets a message of our own.
warnings.filterwarnings("ignore", module=r"PIL\.")


def check_byte_count(count: int) -> None:
    if count > MAX_BYTES:
        raise CropScoutError(Code.PHOTO_TOO_LARGE, f"the file is over {MAX_BYTES >> 20} MB")


def read_file(path: Path) -> bytes:
    try:
        check_byte_count(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise CropScoutError(Code.NOT_FOUND, f"cannot be read: {error.strerror}") from error


class Photo:
    """A photo whose header has passed the limits. Width and height are those of it upright."""

    def __init__(self, content: bytes) -> None:
        if not content:
            raise CropScoutError(Code.PHOTO_EMPTY, "the file is empty")
        check_byte_count(len(content))
        self.content = content
        with self._opened() as image:
            kind = "JPEG" if image.format == "MPO" else str(image.format)
            limit = MAX_JPEG_MEGAPIXELS if kind == "JPEG" else MAX_OTHER_MEGAPIXELS
            if image.width * image.height > limit * 10**6:
                raise CropScoutError(
                    Code.PHOTO_TOO_LARGE,
                    f"{image.width}x{image.height} is over {limit} megapixels, the {kind} limit",
                )
            self.media_type = MEDIA_TYPES[kind]
            self.tags, self.gps_tags = _read_tags(image)
            # Pillow itself turns a TIFF upright.
            orientation = None if kind == "TIFF" else self.tags.get(ExifTags.Base.Orientation)
            self._turn = _TO_UPRIGHT.get(orientation)
            sideways = orientation in (5, 6, 7, 8)
            self.width, self.height = image.size[::-1] if sideways else image.size

    def decode(self, min_scale: float = 1.0) -> Pixels:
        """Pixels at the smallest power-of-two reduction that keeps `min_scale` of the size."""
        reduction = 2 ** max(0, math.floor(-math.log2(min_scale)))
        with self._opened() as image:
            full_width = image.width
            image.draft("RGB", (max(1, full_width // reduction), max(1, image.height // reduction)))
            reduction //= round(full_width / image.width)
            rgb = _as_rgb(image)
            rgb = rgb if self._turn is None else rgb.transpose(self._turn)
            return np.asarray(rgb.reduce(reduction) if reduction > 1 else rgb)

    def fitted(self, long_side_px: int) -> Pixels:
        """Pixels no larger than `long_side_px`, for people to look at."""
        scale = min(1.0, long_side_px / max(self.width, self.height))
        return cv2.resize(self.decode(scale), self.size_at(scale), interpolation=cv2.INTER_AREA)

    def size_at(self, scale: float) -> tuple[int, int]:
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            with Image.open(io.BytesIO(self.content), formats=list(MEDIA_TYPES)) as image:
                yield image
        except UnidentifiedImageError as error:
            message = "not a JPEG, PNG, HEIC, WebP, TIFF or BMP photo"
            raise CropScoutError(Code.PHOTO_UNSUPPORTED, message) from error
        except Image.DecompressionBombError as error:
            message = f"the photo is over {MAX_JPEG_MEGAPIXELS} megapixels"
            raise CropScoutError(Code.PHOTO_TOO_LARGE, message) from error
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            message = f"the photo is cut short or damaged ({str(error).strip()})"
            raise CropScoutError(Code.PHOTO_DAMAGED, message) from error


def encode_jpeg(pixels: Pixels, quality: int = 88) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _read_tags(image: Image.Image) -> tuple[dict[int, Any], dict[int, Any]]:
    """As much of the EXIF block as is readable: broken metadata does not spoil the pixels."""
    tags: dict[int, Any] = {}
    gps_tags: dict[int, Any] = {}
    with suppress(Exception):
        exif = Image.Image.getexif(image)  # the PNG class's own method decodes the whole picture
        tags.update(exif)
        tags.update(exif.get_ifd(ExifTags.IFD.Exif))
        gps_tags.update(exif.get_ifd(ExifTags.IFD.GPSInfo))
    return tags, gps_tags


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
