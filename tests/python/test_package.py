"""What the installed package says when something that it needs is missing."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import infoflow

PACKAGE = Path(infoflow.__file__).parent
ROOT = Path(__file__).parents[2]


def failure_of(code: str, path: str = "") -> str:
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )
    assert done.returncode == 1, done.stderr
    return done.stderr


class PackageTest(unittest.TestCase):
    def test_a_missing_system_library_names_what_to_install(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (module,) = shutil.copytree(PACKAGE, Path(scratch) / "infoflow").glob("_native*.so")
            module.write_bytes(module.read_bytes().replace(b"libdnnl.so", b"libgone.so"))
            self.assertRegex(failure_of("import infoflow", scratch), r"libgone\.so.*\n.*apt-get install .*libdnnl-dev")

    def test_missing_pytorch_is_named(self) -> None:
        code = "import sys; sys.modules['torch'] = None; import infoflow.torch"
        self.assertIn("infoflow.torch needs PyTorch", failure_of(code))

    def test_the_manual_and_the_scripts_install_all_that_the_build_needs(self) -> None:
        needed = set((PACKAGE / "system-packages.txt").read_text().split()) - {"libopenmpi-dev"}  # it is optional
        for file, command in [("docs/install.md", "apt-get install"), ("scripts/common.sh", "install_packages")]:
            lines = re.findall(f"{command} (.*)", (ROOT / file).read_text().replace("\\\n", ""))
            with self.subTest(file):
                self.assertEqual(needed - set(" ".join(lines).split()), set())
