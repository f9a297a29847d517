"""The package as a new user gets it: from a clone, a wheel or a git URL, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, run_python
from tests.test_docs import EXAMPLE, timeless

pytestmark = pytest.mark.timeout(400)
README = (ROOT / "README.md").read_text()


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the checkout's files as they are now, without all that git ignores."""
    folder = tmp_path_factory.mktemp("clone")
    ignored = [line.rstrip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", *ignored), dirs_exist_ok=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        call(*git, *arguments, cwd=folder)
    return folder


def check_install(requirement, folder):
    run_python("-m", "venv", "--without-pip", folder / "env")
    run_python("-m", "pip", "--python", folder / "env/bin/python", "install", requirement, timeout=300)
    source, printed = EXAMPLE.search(README).groups()
    (folder / "app.py").write_text(source)
    result = call(folder / "env/bin/runtree", "run", "app.py", cwd=folder)
    assert result.stdout == printed
    assert "runtree: 2 runs in 1 trace, 0 errors" in result.stderr


def test_the_readmes_first_command(clone):
    command = re.search(r"```sh\n(.*?)```", README, re.DOTALL)[1]
    printed = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    result = call("sh", "-c", command, cwd=clone, env=os.environ | {"PATH": path})
    assert timeless(result.stderr).endswith(timeless(printed))


def test_the_wheel(clone, tmp_path):
    run_python("-m", "build", "--outdir", tmp_path / "dist", clone, timeout=300)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"runtree/py.typed", "runtree/server/static/viewer.js"} <= set(archive.namelist())
    check_install(wheel, tmp_path)


def test_a_git_url(clone, tmp_path):
    check_install(f"git+{clone.as_uri()}", tmp_path)
