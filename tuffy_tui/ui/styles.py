"""Where the stylesheets are. Those in `screens/` are parsed only when their screen first opens."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, and beside it in a checkout.
STYLES = _PACKAGE / "styles" if (_PACKAGE / "styles").is_dir() else _PACKAGE.parent / "styles"
