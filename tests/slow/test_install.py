"""The README's program runs outside the checkout, from each kind of install."""

import subprocess

import pytest
from pages import ROOT, blocks

pytestmark = pytest.mark.slow


def uv(*arguments, cwd):
    done = subprocess.run(["uv", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readmes_program_runs(source, wheel, tmp_path):
    (program,), (output,) = (blocks(ROOT / "README.md", kind) for kind in ("python", "text"))
    (tmp_path / "program.py").write_text(program)
    package = wheel if source == "wheel" else f"pipecat-unmute @ git+{ROOT.as_uri()}"
    python = (ROOT / ".python-version").read_text().strip()
    options = ["--no-project", "--isolated", "--no-python-downloads", "--python", python]
    assert uv("run", *options, "--with", package, "program.py", cwd=tmp_path) == output
