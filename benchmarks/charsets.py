"""How often a file is decoded to exactly its text. The texts are the translations that Linux programs install.

python -m benchmarks.charsets [LOCALE_FOLDER]
"""

import gettext
import random
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tuffy_tui.text.encoding import decode_file

ENCODINGS = [
    *((language, "cp1252") for language in ("fr", "de", "es", "pt_BR", "sv")),
    *(("pl", "cp1250"), ("cs", "cp1250"), ("ru", "cp1251"), ("ru", "koi8-r"), ("el", "cp1253"), ("tr", "cp1254")),
    *(("he", "cp1255"), ("ar", "cp1256"), ("lt", "cp1257"), ("th", "cp874"), ("zh_CN", "gbk"), ("zh_TW", "big5")),
    *(("ja", "cp932"), ("ja", "euc-jp"), ("ko", "cp949")),
]
SAMPLES, CATALOGS = 20, 40
CODE = Path(__file__).read_text()


def messages_in(folder, encoding):
    found = set()
    for path in sorted(folder.glob("LC_MESSAGES/*.mo"))[:CATALOGS]:
        with suppress(OSError, ValueError, IndexError), path.open("rb") as file:
            found.update(text for key, text in gettext.GNUTranslations(file)._catalog.items() if key)
    short = (text for text in found if len(text) < 200 and not text.isascii() and "\r" not in text)
    return sorted(text for text in short if text.encode(encoding, "replace").decode(encoding) == text)


def files_from(messages, words, dice):
    yield "one word", f"{dice.choice(words)}\n"
    yield "one line", f"{dice.choice(messages)}\n"
    yield "code with one comment", f"{CODE}# {dice.choice(messages)}\n{CODE}"
    for rows in (4, 300):
        cells = (f"{row},2024-03-01T10:00,{dice.choice(words)},user{row}@example.com,paid\n" for row in range(rows))
        yield f"CSV of {rows} rows", "".join(cells)
    yield "100 lines", "\n".join(dice.choices(messages, k=100))


def main(locales="/usr/share/locale"):
    dice, right, tried = random.Random(0), Counter(), Counter()
    for language, encoding in ENCODINGS:
        if not (messages := messages_in(Path(locales, language), encoding)):
            continue
        words = sorted({word for text in messages for word in text.split() if not word.isascii() and len(word) < 12})
        for kind, text in (file for _ in range(SAMPLES) for file in files_from(messages, words, dice)):
            data = text.encode()
            at = dice.randrange(len(data))
            damaged = data[:at] + b"\x92" + data[at:]
            for saved_as, saved, expected in (
                ("legacy", text.encode(encoding), text),
                ("UTF-8", data, text),
                ("UTF-16", text.encode("utf-16"), text),
                ("UTF-8 with a stray byte", damaged, damaged.decode(errors="replace")),
            ):
                tried[saved_as, kind] += 1
                right[saved_as, kind] += decode_file(saved) == expected
    for key in sorted(tried):
        print(f"{', '.join(key):50} {right[key]} of {tried[key]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
