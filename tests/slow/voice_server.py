"""A voice example in a process of its own, on Pipecat's runner and on loopback only."""

import asyncio
import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import speech_models

from examples.salon.agent import Booking
from examples.salon.store import Store
from pipecat_unmute import CallEnd, CallState

_ROOT = Path(__file__).parents[2]
_NOT_INHERITED = ("OPENAI_", "GOOGLE_", "GEMINI_", "DAILY_", "PIPECAT_")


def only_loopback(**_):
    """Replaces aioice's list of addresses, which has every one but this."""
    return ["127.0.0.1"]


def settings(folder):
    """The example's environment variables."""
    return {
        "WHISPER_MODEL": str(speech_models.WHISPER),
        "PIPER_DIR": str(speech_models.FOLDER),
        "PIPER_VOICE": speech_models.VOICE,
        "SALON_DB": str(folder / "salon.db"),
    }


class Server:
    """Use it with `async with`. An error inside the block carries its log."""

    def __init__(self, folder, example="salon"):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.store = Store(folder / "salon.db")
        self._records = folder / "records.json"
        self._log = folder / "server.log"
        env = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        env |= settings(folder) | {"PYTHONPATH": str(_ROOT), "OMP_NUM_THREADS": "1"}
        # The runner would take keys and ICE servers from a developer's .env file.
        env |= {"PYTHON_DOTENV_DISABLED": "1"}
        command = [sys.executable, "-u", __file__, example, self._records, "-t", "webrtc"]
        command += ["--host", "127.0.0.1", "--port", str(self._port)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    async def __aenter__(self):
        try:
            await self.until(lambda: "Uvicorn running" in self.log or self.has_exited)
            assert not self.has_exited
        except BaseException as error:
            await self.__aexit__(None, error, None)
            raise
        return self

    async def __aexit__(self, _, error, __):
        self.process.kill()
        self.process.wait()
        if error:
            error.add_note(f"\nThe server's log:\n{self.log}")

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def has_exited(self):
        return self.process.poll() is not None

    def state(self, caller_id):
        """A call's state, as it is on disk."""
        return CallState.restore(Booking, self.store.snapshot(caller_id))

    def records(self):
        """The clinic's records, as the last call left them."""
        return json.loads(self._records.read_text())

    async def until(self, condition):
        async with asyncio.timeout(180):
            while not condition():
                await asyncio.sleep(0.1)


def _write_records_after_each_call(file):
    """The clinic keeps its records in memory, where the tests' process cannot see them."""
    from examples import voice

    take_call = voice.take_call

    async def take_call_and_write(args, agent, call, records):
        call.on(CallEnd)(lambda _: file.write_text(json.dumps(vars(records), default=sorted)))
        await take_call(args, agent, call, records)

    voice.take_call = take_call_and_write


if __name__ == "__main__":
    import aioice.ice

    aioice.ice.get_host_addresses = only_loopback
    example, records_file = sys.argv.pop(1), Path(sys.argv.pop(1))
    if example == "clinic":
        _write_records_after_each_call(records_file)
    runpy.run_module(f"examples.{example}.voice", run_name="__main__", alter_sys=True)
