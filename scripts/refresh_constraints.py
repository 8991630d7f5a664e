"""Write constraints.txt anew, with the newest versions that pyproject.toml allows. It installs nothing.

Run it on the oldest Python that Tuffy supports, since a newer one may choose versions which that cannot install.
"""

import json
import re
import subprocess
import sys

from environment import CONSTRAINTS
from install import APP_NEEDS, DEV_NEEDS

HEADING = "# The versions that the scripts install and CI tests. To renew them: python3 scripts/refresh_constraints.py"


def newest() -> dict[str, str]:
    options = ["--dry-run", "--ignore-installed", "--only-binary", ":all:", "--quiet", "--report", "-"]
    command = [sys.executable, "-m", "pip", "install", *options, *APP_NEEDS, *DEV_NEEDS]
    pip = subprocess.run(command, capture_output=True, check=False)
    if pip.returncode:
        sys.exit(f"{pip.stderr.decode(errors='replace')}\nconstraints.txt is as it was.")
    packages = (each["metadata"] for each in json.loads(pip.stdout)["install"])
    return {re.sub(r"[-_.]+", "-", each["name"]).lower(): each["version"] for each in packages}


if __name__ == "__main__":
    pins = [f"{name}=={version}" for name, version in sorted(newest().items())]
    CONSTRAINTS.write_text("\n".join([HEADING, *pins, ""]), encoding="utf-8", newline="\n")
    print(f"constraints.txt has {len(pins)} packages. .ci/run installs and tests them.")
