"""Boots an installed `conditioning-admin` outside the checkout, and signs in. Takes the program's path."""

import re
import sys
import tempfile
from pathlib import Path

from project.environment import NAMES
from tests.support.serving import serving


def main(program):
    with tempfile.TemporaryDirectory() as data:
        settings = dict.fromkeys([*NAMES, "PYTHONPATH", "DJANGO_SETTINGS_MODULE"]) | {"DATA_DIR": data}
        with serving(program=[Path(program).absolute()], **settings) as served:
            operator = served.operator()
            assert "Demo server" in operator.get("/").text, served.log
            for path in ("/", "/admin/"):
                files = re.findall(r'"(/static/[^"]+)"', operator.get(path).text)
                assert {operator.get(file).status_code for file in files} == {200}, served.log
    print(f"{program} serves, signs in and has its static files")


if __name__ == "__main__":
    main(sys.argv[1])
