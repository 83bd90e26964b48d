"""The README's program and the tutorial run outside the checkout, from real installs."""

import shlex
import subprocess

import pytest
from pages import ROOT, TUTORIAL, as_shown, blocks, follow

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
    program, output = ("".join(blocks(ROOT / "README.md", kind)) for kind in ("python", "text"))
    (tmp_path / "program.py").write_text(program)
    package = wheel if source == "wheel" else f"pipecat-unmute @ git+{ROOT.as_uri()}"
    python = (ROOT / ".python-version").read_text().strip()
    options = ["--no-project", "--isolated", "--no-python-downloads", "--python", python]
    assert uv("run", *options, "--with", package, "program.py", cwd=tmp_path) == output


def test_the_tutorial_runs_in_a_new_project(wheel, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    folder = tmp_path
    for line in blocks(TUTORIAL, "sh")[0].splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            folder /= arguments[0]
        else:
            uv(*(wheel if word.startswith("/path/to/") else word for word in arguments), cwd=folder)
    for command, shown in follow(folder):
        assert as_shown(uv(*shlex.split(command)[1:], cwd=folder)) == shown
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert "--transport" in uv("run", "python", "bot.py", "--help", cwd=folder)
