"""The limits on documents, and the error for each reason why a file cannot be read."""

from tuffy_tui.documents.document import UnreadableError
from tuffy_tui.text.formatting import one_line, short_size

LARGEST_DOCUMENT = 100_000_000
LARGEST_TEXT = 50_000_000
SECONDS_TO_READ = 120.0
_SAVE_A_PART = "Save the part that you need as a file of its own."


def scan(name: str) -> UnreadableError:
    cause = f"{name} has no text in it: it looks like a scan."
    return UnreadableError(cause, "Run it through an OCR program first.", "scan")


def locked(name: str) -> UnreadableError:
    return UnreadableError(f"{name} is encrypted.", "Open it with its password, and save a copy without one.", "locked")


def copy_protected(name: str) -> UnreadableError:
    return UnreadableError(f"{name} is locked by DRM.", "Ask its seller for a copy without DRM.", "locked")


def binary(name: str) -> UnreadableError:
    cause = f"{name} is a binary file, not text or a document."
    return UnreadableError(cause, "If it holds text, export that as PDF or plain text.", "binary")


def old_format(name: str, newer: str) -> UnreadableError:
    return UnreadableError(f"{name} is in an old binary format.", f"Open it and save it as {newer}.", "binary")


def damaged(name: str, detail: str) -> UnreadableError:
    cause = f"{name} is damaged: {one_line(detail, 80).rstrip('.')}."
    return UnreadableError(cause, "Download or export it again.", "damaged")


def empty(name: str) -> UnreadableError:
    return UnreadableError(f"{name} is empty.", "If it is open in an editor, save it first.", "empty")


def without_text(name: str) -> UnreadableError:
    return UnreadableError(f"{name} has no text in it.", "If it holds pictures, attach those instead.", "empty")


def too_large(name: str, most: int) -> UnreadableError:
    return UnreadableError(f"{name} is over the limit of {short_size(most)}.", _SAVE_A_PART, "too large")


def too_much_text(name: str) -> UnreadableError:
    return UnreadableError(f"{name} has more than {short_size(LARGEST_TEXT)} of text.", _SAVE_A_PART, "too large")


def out_of_memory(name: str) -> UnreadableError:
    return UnreadableError(f"Reading {name} takes too much memory.", _SAVE_A_PART, "too large")


def too_slow(name: str, seconds: float) -> UnreadableError:
    return UnreadableError(f"Reading {name} was given up after {seconds:g} seconds.", _SAVE_A_PART, "too slow")


def inaccessible(name: str, error: OSError) -> UnreadableError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return UnreadableError(f"There is no file {name}.", "Check its name.", "missing")
    return UnreadableError(f"{name} cannot be read: {error.strerror}.", "Check its permissions.", "no access")


def not_a_file(name: str) -> UnreadableError:
    return UnreadableError(f"{name} is not an ordinary file.", "Name a file, and not a folder or pipe.", "not a file")
