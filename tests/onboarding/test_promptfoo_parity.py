"""The imported suite, held to a recording of what promptfoo itself made of it."""

import json

import promptfoo_parity as parity
import pytest
from rigs import needs

from promptreg_action.onboarding.promptfoo.assertions import CONVERTERS


def test_every_outcome_and_request_is_as_in_the_recording(tmp_path, server):
    needs.program("node")
    server.intercept = lambda call: parity.echo(call.body)
    parity.place_suite(parity.SUITE, tmp_path / "suite", server.url)
    ours = parity.results(parity.our_outcomes(tmp_path / "suite"), [call.body for call in server.calls])
    recorded = json.loads(parity.RECORDING.read_bytes())
    assert ours["outcomes"] == recorded["outcomes"]
    assert ours["requests"] == recorded["requests"]


@pytest.mark.parametrize(
    "kind", [prefix + kind for kind in (*CONVERTERS, "javascript", "python") for prefix in ("", "not-")]
)
def test_the_recording_has_a_pass_and_a_failure_for_each_converted_assertion(kind):
    rows = json.loads(parity.RECORDING.read_bytes())["outcomes"]
    assert {outcome for description, _, outcome in rows if description.split()[0] == kind} == {"pass", "fail"}


def test_the_benchmark_refuses_to_run_where_there_is_a_network(monkeypatch):
    monkeypatch.setattr("socket.if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setattr("sys.argv", ["promptfoo_parity.py", "no-such-program"])
    with pytest.raises(SystemExit, match="loopback is the only"):
        parity.main()
