"""Text for pictures, as masks of one line with a margin. A mask's height depends on the text's size alone."""

import math
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

_LONGEST_NAME = 32
_NO_GLYPH = "\U0010ffff"
# Pillow's own font has little beyond ASCII. These come with Linux, macOS or Windows, and Pillow finds them by name.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "msyh.ttc",
    "malgun.ttf",
)


@lru_cache(maxsize=512)
def lettering(text: str, size: int, font_name: str | None = None) -> Image.Image:
    """The mask of a text, by default in Pillow's own font. It is shared, so it must not be changed."""
    font = _font(font_name, size)
    margin = round(0.2 * size)
    mask = Image.new("L", (math.ceil(font.getlength(text)) + 2 * margin, round(1.3 * size)))
    ImageDraw.Draw(mask).text((margin, size), text, fill=255, font=font, anchor="ls")
    return mask


@lru_cache(maxsize=256)
def legible(name: str, label: int, longest: int = _LONGEST_NAME) -> tuple[str, str | None]:
    """A class name cut to one short line, and a font that can write it. With no such font, `#` and the label."""
    text = " ".join(name.split())
    if len(text) > longest:
        text = text[: longest - 3] + "..."
    for font_name in (None, *_SYSTEM_FONTS):
        if text and all(_has_glyph(font_name, character) for character in text):
            return text, font_name
    return f"#{label}", None


@lru_cache(maxsize=64)
def _font(name: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size) if name is None else ImageFont.truetype(name, size)


@lru_cache(maxsize=4096)
def _has_glyph(font_name: str | None, character: str) -> bool:
    """Whether the font is installed, and draws the character as something other than its missing-glyph mark."""
    try:
        return character == " " or lettering(character, 16, font_name) != lettering(_NO_GLYPH, 16, font_name)
    except OSError:
        return False
