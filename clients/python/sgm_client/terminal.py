"""Printing what others wrote."""

import os
import re
import sys
from typing import TextIO

# Controls but for tab and newline, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    shown = _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))
    try:
        print(shown.encode(file.encoding, "backslashreplace").decode(file.encoding), file=file, flush=True)
    except BrokenPipeError:  # a reader such as `head` has had enough, which must not stop setup halfway
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
