"""The tutorial works word for word, in a folder that holds only its own files."""

import asyncio
import os
import runpy
import shlex
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from importlib import invalidate_caches

import pytest
from aiohttp import web
from pages import ROOT, as_shown, follow
from provider_servers.chat import Chat

from pipecat_unmute.testing import ObedientModel

_NOT_INHERITED = ("OPENAI_", "PIPECAT_", "PYTEST_", "COV_")
CALL = [
    ("Is there anything else?", "I'd like to book."),
    ("A haircut or a colour?", "A haircut, please."),
    ("Which day would suit you?", "Friday."),
    ("What is the name?", "It's Dana."),
    ("Shall I book it?", "Yes, please."),
]


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    # The runner would take keys and ICE servers from a developer's .env file.
    return inherited | {"PYTHON_DOTENV_DISABLED": "1"} | more


@pytest.fixture
def folder(tmp_path):
    """The reader's folder at the tutorial's end."""
    assert [*follow(tmp_path)]
    return tmp_path


@pytest.fixture
def only_the_library(tmp_path_factory):
    """An import path with this checkout's library, and none of its examples or tests."""
    path = tmp_path_factory.mktemp("library")
    (path / "pipecat_unmute").symlink_to(ROOT / "pipecat_unmute")
    return str(path)


class OpenAI(Chat):
    """Adds speech. It transcribes any sound as `next_words`, and speaks in short silences."""

    def __init__(self, folder):
        super().__init__(ObedientModel(runpy.run_path(folder / "meanings.py")["MEANINGS"]))
        self.next_words, self.spoken = "", []

    def route(self, router):
        super().route(router)
        router.add_post("/audio/transcriptions", self._transcribe)
        router.add_post("/audio/speech", self._speak)

    async def _transcribe(self, http):
        await http.read()
        words, self.next_words = self.next_words, ""
        return web.json_response({"text": words})

    async def _speak(self, http):
        self.spoken.append((await http.json())["input"])
        return web.Response(body=bytes(9600))


@pytest.fixture
async def openai(folder):
    server = OpenAI(folder)
    await server.start()
    yield server
    await server.stop()
    assert server.broken == []


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)


def test_the_files_import_nothing_from_the_examples(folder):
    assert not [file for file in folder.glob("*.py") if "examples" in file.read_text()]


async def test_the_files_and_tests_run_in_this_process(tmp_path, monkeypatch, capsys):
    """The quick form of the next test, which spends its time starting Python."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("loguru.logger.disable", lambda _: None)
    for command, shown in follow(tmp_path):
        invalidate_caches()
        try:
            if "pytest" in command:
                assert f"{await run_tests_in(tmp_path)} passed\n" == shown
            else:
                await asyncio.to_thread(runpy.run_path, tmp_path / command.split()[-1])
                assert capsys.readouterr().out == shown
        finally:
            for file in tmp_path.glob("*.py"):
                sys.modules.pop(file.stem, None)


async def run_tests_in(folder):
    count = 0
    for file in folder.glob("test_*.py"):
        for name, test in runpy.run_path(file).items():
            if name.startswith("test_"):
                marks = getattr(test, "pytestmark", ())
                for arguments in zip(marks[0].args[1]) if marks else [()]:
                    await test(*arguments)
                    count += 1
    return count


@pytest.mark.slow
def test_each_command_prints_what_the_page_shows(tmp_path, only_the_library):
    env = environment(PYTHONPATH=only_the_library)
    for command, shown in follow(tmp_path):
        uv, run, program, *arguments = shlex.split(command)
        assert (uv, run) == ("uv", "run")
        python = [sys.executable] if program == "python" else [sys.executable, "-m", program]
        done = subprocess.run(
            [*python, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert (done.returncode, as_shown(done.stdout)) == (0, shown), done.stderr


@asynccontextmanager
async def running_bot(folder, env):
    """`bot.py` on Pipecat's runner, on loopback only. It yields the address and the log's file."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = (
        "import aioice.ice, runpy; aioice.ice.get_host_addresses = lambda **_: ['127.0.0.1']; "
        "runpy.run_path('bot.py', run_name='__main__')"
    )
    options = ["-t", "webrtc", "--host", "127.0.0.1", "--port", str(port)]
    log = folder / "bot.log"
    with log.open("w") as file:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", start, *options, cwd=folder, env=env, stdout=file, stderr=file
        )
    try:
        await until(lambda: "Uvicorn running" in log.read_text() or process.returncode is not None)
        yield f"http://127.0.0.1:{port}", log
    except BaseException as error:
        error.add_note(f"\nThe bot's log:\n{log.read_text()}")
        raise
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.mark.slow
async def test_the_bot_books_a_spoken_call(folder, openai, only_the_library, monkeypatch):
    for module in ("aiortc", "faster_whisper", "piper"):
        pytest.importorskip(module, reason="needs the voice and piper dependency groups")
    monkeypatch.syspath_prepend(ROOT / "tests" / "slow")
    from speech_models import VOICE_FILE
    from voice_caller import Caller
    from voice_server import only_loopback

    assert VOICE_FILE.exists(), "Fetch the speech models first: python tests/slow/speech_models.py"
    monkeypatch.setattr("aioice.ice.get_host_addresses", only_loopback)
    env = environment(
        PYTHONPATH=only_the_library, OPENAI_API_KEY="test", OPENAI_BASE_URL=openai.url
    )
    async with running_bot(folder, env) as (url, log):
        async with Caller(url, "dana") as caller:
            for question, answer in CALL:
                await caller.hear(question)
                openai.next_words = answer
                await caller.start_saying(answer)
            await caller.hear("Your reference is B1.")
        await until(lambda: "Call over:" in log.read_text())

        assert "name='Dana' reference='B1'" in log.read_text()
        assert "Traceback" not in log.read_text()
        assert "A haircut or a colour?" in openai.spoken
