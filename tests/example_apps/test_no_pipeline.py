"""The example of a host with no pipeline."""

import pytest

from examples import no_pipeline


@pytest.mark.parametrize(
    ("lines", "service", "confirmed"),
    [
        (["Can I book a haircut?"], "haircut", False),
        (["Can I book a haircut?", "No."], None, False),
        (["Can I book a haircut?", "No, a colour."], "colour", True),
    ],
)
async def test_a_host_with_no_pipeline_settles_a_held_save(lines, service, confirmed, capsys):
    state = await no_pipeline.host(lines, no_pipeline.HastyStandIn())
    assert "[held] {'service': 'haircut'}" in capsys.readouterr().out
    assert (state.values.service, state.is_confirmed("service")) == (service, confirmed)
