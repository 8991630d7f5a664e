import pytest

from tests.support.models import tiny_model
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.model import Model
from tuffy_tui.engine.options import LoadOptions


@pytest.fixture
def load(tmp_path):
    """Gives a function from a template to a tiny model that has it."""
    native.start()

    def load(source, architecture="llama"):
        return Model(LoadOptions(str(tiny_model(tmp_path / "m.gguf", architecture, source)), 4096, 1))

    return load
