import json
from pathlib import Path


def put(path, contents):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    return path
