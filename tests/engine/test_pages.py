import mmap
import sys

import psutil
import pytest

from tuffy_tui.engine.child.loading import release_file_pages


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists a process's mappings.")
@pytest.mark.parametrize(("start", "is_released"), [(b"GGUF", True), (b"SQLi", False)])
def test_only_a_models_pages_are_given_back_and_they_can_still_be_read(tmp_path, start, is_released):
    (file := tmp_path / "sha256-0a").write_bytes(data := start + b"x" * 2**20)
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        assert mapped[:] == data
        release_file_pages()
        (resident,) = (each.rss for each in psutil.Process().memory_maps() if each.path == str(file))
        assert (resident == 0, mapped[:] == data) == (is_released, True)
