"""A failure inside a `TextCall` shows the call."""

import pytest
from salon import MEANINGS, text_call

from pipecat_unmute.testing import ForgetfulModel


async def test_a_failure_shows_the_transcript():
    with pytest.raises(AssertionError) as failure:
        async with text_call(ForgetfulModel(MEANINGS)) as call:
            await call.say("I want to book.")
            await call.say("A haircut.")
            assert call.state.values.service == "colour"
    (note,) = failure.value.__notes__
    assert "caller: A haircut.\nagent:  Noted." in note
    assert "[Saved step='choose_service' values={'service': 'haircut'} source='check'" in note
