"""Users' text files, as editors, spreadsheets and labelling tools save them."""

import unicodedata

from charset_normalizer import from_bytes

from cropscout.errors import Code, CropScoutError

# Chinese Windows saves GBK, of which GB2312 is the part that Western accents rarely pass for.
# Windows-1252 is left out: any bytes pass for it, and short Chinese names were taken for it.
_SAVED_AS = ["utf_8", "utf_16", "gb2312"]


def decoded(name: object, content: bytes) -> str:
    """`name` is for the message."""
    match = from_bytes(content, cp_isolation=_SAVED_AS, threshold=1).best()
    if match is None or "\0" in str(match):
        message = f"{name}: it is not UTF-8 text; save it as UTF-8 (in Excel, as CSV UTF-8)"
        raise CropScoutError(Code.DATA_INVALID, message)
    return str(match)


def tidied(name: str) -> str:
    """With one spelling of its accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", name).split())
