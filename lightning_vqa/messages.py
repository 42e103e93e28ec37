"""What the library tells its user. Quieten it with `logging.getLogger("lightning_vqa").setLevel("WARNING")`."""

import logging
import re
import sys

from tqdm.auto import tqdm

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that users' data cannot steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(printable(self.format(record)), sys.stdout)


log = logging.getLogger("lightning_vqa")
log.addHandler(_Console())
log.setLevel(logging.INFO)
log.propagate = False
