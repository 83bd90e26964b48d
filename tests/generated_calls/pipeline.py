"""Random calls through a real pipeline."""

import asyncio
import random
import re
from collections.abc import AsyncGenerator
from typing import Any

from pipecat.services.llm_service import FunctionCallParams
from rule_hosts import call_class

from generated_calls import world
from generated_calls.invariants import Witness, check_ending, check_request
from pipecat_unmute import CallState, ModelRequest, Saved, StepStarted, ToolCall


async def _pause(ticks: int) -> None:
    for _ in range(ticks):
        await asyncio.sleep(0)


class RandomModel:
    """Has every weak habit and fault, yet always answers the same request the same way."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.requests: list[ModelRequest] = []

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        self.requests.append(request)
        names = [tool.name for tool in request.tools]
        said = [(m["role"], m.get("content")) for m in request.messages]
        rng = random.Random(repr((self.seed, request.system, said, names)))
        if request.must_call:
            parts: Any = [rng.choice(world.verdicts_for(names)) or OSError()]
        else:
            parts = rng.choice(world.replies_for(names))
        for part in parts:
            await _pause(rng.randrange(30))
            if isinstance(part, Exception):
                raise OSError("The provider is down.")
            yield ToolCall(part.name, part.arguments) if isinstance(part, ToolCall) else part


class PipelineCall:
    """One call, and what its tools did."""

    def __init__(self, seed: int, *, look_ahead: bool = True) -> None:
        self.rng, self._tool_rng = random.Random(seed), random.Random(seed)
        self.model, self.spec = RandomModel(seed), self.rng.choice(world.AGENTS)
        self.runs: list[tuple[str, Any]] = []
        self.call = call_class()(
            self.spec,
            CallState(world.Order),
            self.model,
            worker={"app_resources": self._run_tool},
            look_ahead=look_ahead,
            today=lambda: world.TODAY,
        )

    async def take_turns(self, *, barge_in: bool) -> None:
        """Speak and cough. With `barge_in`, also at any moment of the agent's work."""
        call, rng = self.call, self.rng
        for _ in range(rng.randrange(1, 14)):
            if call.is_over:
                return
            if rng.random() < 0.2:
                call.pause_audio(rng.choice(["start", "end"]))
            await call.say("" if rng.random() < 0.15 else rng.choice(world.CALLER).text, wait=False)
            if barge_in and rng.random() < 0.5:
                await _pause(rng.randrange(120))
                continue
            await call.wait()
            if rng.random() < 0.7:
                await call.resume_audio()
                self._check_answered()

    async def hang_up(self) -> None:
        """End in one of the ways that calls end."""
        call, rng = self.call, self.rng
        if rng.random() < 0.4:
            await call.start_speaking(rng.choice(["", "Last words."]))
        if rng.random() < 0.2:
            await (call.flows.settle() if rng.random() < 0.5 else call.hooks.end())
        await call.hang_up(rng.choice(["cancel", "end"]))

    def check(self) -> None:
        """What must hold once the call is over."""
        call = self.call
        for request in self.model.requests:
            check_request(request)
        check_ending(call.events, call.state)
        assert not any("{" in words for words in call.heard), "a call was spoken"
        assert all("OSError" in error or "is down" in error for error in call.errors), call.errors
        self._check_evidence()
        spoke = paid = False
        started = set()
        return_to_it = "no step has finished"
        for line in call.transcript.splitlines():
            if "outcome='finished'" in line:
                # Words that go on with an answer return to its step, and are spoken in it.
                return_to_it = line.replace("StepEnded", "StepStarted").partition(" outcome")[0]
            is_new_step = "[StepStarted" in line and not line.startswith(return_to_it)
            # So do the words of a correction.
            is_new_step &= line.strip() not in started
            started.add(line.strip())
            spoke = line.startswith("caller:") or (spoke and not is_new_step)
            if "[Saved" in line and "confirmed=True" in line and "source='tool'" not in line:
                assert spoke, "confirmed before the caller spoke in the step"
            assert not (paid and "[ClosingToolStarted" in line), "a closing tool ran twice"
            first_step = f"[StepStarted task='order' step={self.spec.tasks[0].steps[0].name!r}"
            paid = "source='tool'" in line or (paid and first_step not in line)

    def _check_evidence(self) -> None:
        witness, labels = Witness(), {words.text: words for words in world.CALLER}
        saves = (event for event in self.call.events if isinstance(event, Saved))
        needs_a_yes = any(r.confirm for s in self.spec.tasks[0].steps for r in s.finish)
        for line in self.call.transcript.splitlines():
            who, _, text = (part.strip() for part in line.partition(":"))
            if who == "agent":
                witness.agent_said(text)
            elif who == "caller" and text in labels:
                witness.caller_said(labels[text])
            elif "[Saved" in line and (saved := next(saves)).confirmed:
                witness.check_confirmed(saved)
            elif "[ClosingToolStarted" in line and needs_a_yes:
                witness.check_agreed()

    def _check_answered(self) -> None:
        _, spoke, since = self.call.transcript.rpartition("caller: ")
        started = [event.step for event in self.call.events if isinstance(event, StepStarted)]
        only_listens = started[-1:] == ["extra"] and self.spec is world.AGENTS[-1]
        is_over = self.call.is_over
        assert not spoke or "agent:" in since or only_listens or is_over, "a turn got no reply"

    async def _run_tool(self, params: FunctionCallParams) -> None:
        self.runs.append((params.function_name, params.arguments))
        result = self._tool_rng.choice(world.RESULTS[params.function_name])
        await _pause(self._tool_rng.randrange(60))
        if isinstance(result, Exception):
            raise OSError("The tool is down.")
        await params.result_callback(result)


async def run(seed: int) -> PipelineCall:
    """One random call with barge-ins. Nothing else may be running on the loop."""
    before, generated = asyncio.all_tasks(), PipelineCall(seed)
    async with generated.call:
        await generated.take_turns(barge_in=True)
        await generated.hang_up()
        generated.check()
        await _pause(5)
        assert asyncio.all_tasks() == before, "a task outlived the call"
    return generated


async def compare_look_ahead(seed: int) -> None:
    """The same call gives the same speech, tool runs and state with look-ahead on and off."""
    outcomes, transcripts = [], []
    for look_ahead in (True, False):
        generated = PipelineCall(seed, look_ahead=look_ahead)
        async with generated.call as call:
            await generated.take_turns(barge_in=False)
            await call.hang_up()
        outcomes.append(
            (
                call.heard,
                generated.runs,
                re.sub(r'"(key|digest)": "\w+"', "", call.state.snapshot()),
            )
        )
        transcripts.append(call.transcript)
    assert outcomes[0] == outcomes[1], "\n\n".join(["look-ahead changed the call", *transcripts])
