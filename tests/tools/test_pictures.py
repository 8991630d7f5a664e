import base64
import random
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image as Pillow
from PIL import ImageCms, PngImagePlugin

from tests.support.pictures import BLUE, RED, WHITE, encoded, opened, plain, put, stand_in
from tuffy_tui.core.attachments import Attachment, joined, split
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.store import owners
from tuffy_tui.tools.attaching.dropped_paths import possible_paths
from tuffy_tui.tools.attaching.files import existing_paths, is_a_picture, read_picture
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.pictures import capturing, clipboard, programs
from tuffy_tui.tools.pictures.child import converted
from tuffy_tui.tools.pictures.limits import LARGEST_FILE, LARGEST_SENT
from tuffy_tui.tools.pictures.preparing import prepare

FACTS = f"40x30, 99 bytes, {'a' * 32}"


def sent(picture, format="png", side=1568, **options):
    return opened(converted(encoded(picture, format, **options), side)["data"])


def is_near(colour, wanted):
    return all(abs(a - b) < 12 for a, b in zip(colour, wanted, strict=True))


def test_only_an_exact_image_block_is_one():
    for name in ('a "cat".png', ""):
        message = joined(both := [Attachment("image", name, FACTS), Attachment("file", "a", "b")], "Look")
        assert split(message) == (both, "Look")
        assert split(joined((), message)) == ([], message)
    for body in ("A cat.", FACTS + "\nmore", FACTS.replace("40x", "0x")):
        for typed in (f'<image name="a.png">\n{body}\n</image>', f'\\<image name="a.png">\n{body}\n</image>'):
            assert split(typed) == ([], typed)
            assert joined((), typed) == typed


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "tiff"])
def test_a_photo_is_turned_upright_and_loses_its_metadata(format):
    photo, exif = Pillow.new("RGB", (80, 40), RED), Pillow.Exif()
    photo.paste(BLUE, (0, 0, 40, 40))
    exif[0x0112], exif[0x010F], exif[0x8825] = 6, "SecretCam", {1: "N", 2: (48.0, 8.0, 0.0)}
    (notes := PngImagePlugin.PngInfo()).add_text("Comment", "SecretPlace")
    made = converted(encoded(photo, format, exif=exif.tobytes(), comment="SecretPlace", pnginfo=notes), 1568)
    upright = opened(made["data"])
    assert upright.size == (made["width"], made["height"]) == (40, 80)
    assert is_near(upright.getpixel((20, 10)), BLUE)
    assert not upright.getexif()
    assert b"Secret" not in base64.b64decode(made["data"])


def test_a_large_picture_is_scaled_down_and_a_small_one_is_left():
    assert sent(Pillow.new("RGB", (4000, 1000)), "jpeg", 500).size == (500, 125)
    assert sent(Pillow.new("1", (5000, 1)), side=500).size == (500, 1)
    assert (small := sent(Pillow.new("RGB", (30, 20)))).size == (30, 20)
    assert small.format == "PNG"


def test_one_that_does_not_compress_becomes_a_jpeg_within_the_limit():
    noise = Pillow.frombytes("RGB", (700, 700), random.Random(1).randbytes(3 * 700 * 700))
    made = converted(encoded(noise, "bmp"), 1568)
    assert made["media_type"] == "image/jpeg"
    assert len(base64.b64decode(made["data"])) <= LARGEST_SENT


@pytest.mark.parametrize(("ink", "is_on_white"), [((0, 0, 0), True), (WHITE, False)])
@pytest.mark.parametrize("format", ["png", "gif"])
def test_a_transparent_drawing_gets_a_ground_on_which_it_shows(ink, is_on_white, format):
    drawing = Pillow.new("RGBA", (20, 20), (*ink, 0))
    drawing.paste((*ink, 255), (5, 5, 15, 15))
    flat = sent(drawing, format)
    assert (flat.mode, flat.getpixel((10, 10)), flat.getpixel((0, 0)) == WHITE) == ("RGB", ink, is_on_white)


def test_other_colour_spaces_and_depths_keep_their_look():
    assert is_near(sent(Pillow.new("CMYK", (16, 16), (0, 255, 255, 0)), "jpeg").getpixel((8, 8)), RED)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for each in (profile, b"not a profile"):
        assert is_near(sent(Pillow.new("RGB", (16, 16), BLUE), icc_profile=each).getpixel((8, 8)), BLUE)
    for mode, format, top in (("I;16", "png", 60000), ("I;16", "tiff", 4000), ("F", "tiff", 1.0)):
        deep = Pillow.new(mode, (3, 1))
        deep.putdata([0, top // 2 or 0.5, top])
        assert [sent(deep, format).getpixel((x, 0))[0] // 10 for x in range(3)] == [0, 12, 25]


def test_an_animation_gives_its_first_frame():
    first, second = (Pillow.new("RGB", (8, 8), colour) for colour in (RED, BLUE))
    made = converted(encoded(first, "gif", save_all=True, append_images=[second]), 100)
    assert (made["has_more"], opened(made["data"]).getpixel((0, 0))) == (True, RED)


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + plain()[24:29]
    return plain()[:12] + header + struct.pack(">I", zlib.crc32(header)) + plain()[33:]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "a.png is empty"),
        (b"<html>Not found</html>", "not a picture"),
        (plain(size=(400, 400))[:-400], "a.png is damaged"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (b"<?xml?><svg/>", "SVG drawing"),
        (claiming(20_000, 30_000), "20,000×30,000, and a picture can have 64 megapixels"),
    ],
    ids=range(6),
)
async def test_what_cannot_be_sent_is_refused_with_the_reason(data, words):
    with pytest.raises(UsageError, match=words):
        await prepare(data, "a.png", 1568)


async def test_a_huge_file_is_refused_unread_and_a_picture_is_known_without_its_suffix():
    with Path("huge.png").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(UsageError, match="over the 50 MB"):
        await read_picture("huge.png", Path.cwd(), 1568)
    Path("words").write_text("GIF89a is the second version of a format.")
    assert [is_a_picture(path) for path in (put("download"), Path("words"), Path("none"))] == [True, False, False]


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("tuffy_tui.core.extras.find_spec", lambda name: name != "PIL")
    with pytest.raises(UsageError, match="vision extra"):
        await prepare(plain(), "a.png", 1568)


async def test_a_program_that_hangs_or_floods_is_ended():
    assert (await programs.run(["sleep", "60"], 0.05)).problem == "it took over 0.05 seconds"
    assert LARGEST_FILE < len((await programs.run(["yes"], 60)).output) < 2 * LARGEST_FILE


def test_a_drop_is_read_however_the_terminal_spells_it():
    one, other = put("it's 9.41\u202fAM (1).png"), put("b.png")
    escaped = "".join("\\" * (each in " '()") + each for each in str(one))
    for text in (str(one), f"{escaped} ", f'"{one}"', "'" + str(one).replace("'", "'\\''") + "'", one.as_uri()):
        assert existing_paths(text, Path()) == [str(one)], text
    for text in (f"{escaped} {other}", f"{one}\n{other}\n", f"{one.as_uri()}\n{other.as_uri()}"):
        assert existing_paths(text, Path()) == [str(one), str(other)], text
    assert existing_paths(f"{other} is what I mean", Path()) == []


def test_windows_paths_are_found_from_wsl(monkeypatch):
    monkeypatch.setenv("WSL_DISTRO_NAME", "Debian")
    for text in (r'"C:\My pics\a.png"', r"C:\My pics\a.png", r"& 'C:\My pics\a.png'", "file:///C:/My%20pics/a.png"):
        assert ["/mnt/c/My pics/a.png"] in possible_paths(text), text
    assert ["/home/me/a.png"] in possible_paths(r"\\wsl.localhost\Debian\home\me\a.png")


async def test_each_desktop_s_clipboard_is_read(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="no desktop"):
        await clipboard.copied()
    file, folder = put("a.png"), tmp_path / "bin"
    stand_in(folder, monkeypatch, "wl-paste", f'case "$*" in *list*) echo image/png;; *image/png) cat {file};; esac')
    stand_in(
        folder, monkeypatch, "xclip", f'case "$*" in *TARGETS) echo text/uri-list;; *) echo {file.as_uri()};; esac'
    )
    stand_in(folder, monkeypatch, "powershell.exe", f"echo {base64.b64encode(plain()).decode()}")
    stand_in(folder, monkeypatch, "osascript", f"echo '«data PNGf{plain().hex().upper()}»'")
    for name, wanted in (("WAYLAND_DISPLAY", plain()), ("DISPLAY", file.as_uri()), ("WSL_DISTRO_NAME", plain())):
        with monkeypatch.context() as patch:
            patch.setenv(name, "test")
            assert await clipboard.copied() == wanted
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "darwin")
        assert await clipboard.copied() == plain()
    stand_in(folder, monkeypatch, "wl-paste", "echo text/plain")
    monkeypatch.setenv("WAYLAND_DISPLAY", "test")
    with pytest.raises(UsageError, match="no picture on the clipboard"):
        await clipboard.copied()


async def test_a_capture_through_a_file_leaves_none_even_after_a_crash(tmp_path, monkeypatch):
    paths, folder = Paths.for_user(), tmp_path / "bin"
    with pytest.raises(ToolError, match="no screen"):
        await capturing.ways_to_capture("screen", "")
    stand_in(folder, monkeypatch, "grim", "echo 'The compositor does not allow it.' >&2; exit 1")
    stand_in(folder, monkeypatch, "spectacle", f'cp {put("a.png")} "$5"')
    monkeypatch.setenv("WAYLAND_DISPLAY", "test")
    commands = (await capturing.ways_to_capture("screen", ""))[:2]
    assert await capturing.capture("screen", commands, paths) == plain()
    assert list(paths.cache.iterdir()) == []
    with pytest.raises(ToolError, match="grim: The compositor does not allow it"):
        await capturing.capture("screen", commands[:1], paths)
    dead = put(paths.cache / "captures" / "1_5.0-ab" / "capture.png")
    live = put(paths.cache / "captures" / f"{owners.this_process().replace(':', '_')}-ab" / "capture.png")
    capturing.delete_leftovers(paths)
    assert (dead.exists(), live.exists()) == (False, True)
