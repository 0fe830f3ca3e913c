"""Decode text files as editors and spreadsheets save them."""

import logging

from bs4.dammit import UnicodeDammit

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # `decode_text` raises instead


def decode_text(content: bytes, declared: str = "utf-8") -> str:
    """Decode UTF-8, the `declared` encoding, UTF-16 or Windows-1252, and normalise line endings."""
    encodings = ["utf-8", declared, "windows-1252"]
    text = UnicodeDammit(content, user_encodings=encodings).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("it is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")
