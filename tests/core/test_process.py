import asyncio
import json
import signal
import sys

import pytest
from harness import finish, is_gone, wait_for

from test_agent.core.process import started

STUBBORN = """
    if "quick" in sys.argv[2]: print(1); sys.exit()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note("pids", subprocess.Popen(["sleep", "300"]).pid)
    note("pids", os.getpid())
    time.sleep(300)
"""


@pytest.fixture
def stuck(suite):
    """A run with one finished case, and one whose agent ignores TERM."""
    suite.replay("a-quick", "", "1")
    suite.replay("b", "", "1")
    suite.fake_agent(STUBBORN)
    process = suite.start("-j", 1)
    wait_for(lambda: len(suite.notes("pids")) == 2)
    return process


@pytest.mark.parametrize(
    "signals", [[signal.SIGINT], [signal.SIGTERM], [signal.SIGQUIT], [signal.SIGINT, signal.SIGTERM]]
)
def test_a_signal_ends_the_run_with_a_report_and_no_process(suite, stuck, signals):
    for number in signals:
        stuck.send_signal(number)
    ran = finish(stuck, seconds=20)
    assert ran.code in [128 + number for number in signals]
    assert ran.expect(ran.code, "1 case got no verdict").out.endswith("SUMMARY: 1 passed, 0 failed\n")
    assert all(map(is_gone, suite.notes("pids")))
    assert (suite.report["complete"], [case["id"] for case in suite.report["cases"]]) == (False, ["replay/a-quick"])
    assert list((suite.outside / "tmp").iterdir()) == []


def test_a_killed_run_is_rebuilt_from_its_events(suite, stuck):
    stuck.kill()
    finish(stuck)
    wait_for(lambda: all(map(is_gone, suite.notes("pids"))))
    events = [json.loads(line) for line in (suite.last_run / "events.jsonl").read_text().splitlines()]
    assert [event.get("id") for event in events] == [None, "replay/a-quick"]
    ran = suite.run("update-golden", "--from", suite.last_run)
    ran.expect(1, "UNCHANGED: replay/a-quick", "REFUSED: replay/b has no result")


def test_an_agent_that_ignores_term_is_killed_at_the_time_limit(suite):
    suite.replay("a", "", "1")
    suite.fake_agent(STUBBORN)
    suite.run("--timeout", 5).expect(1, "timed out after 5 s")
    assert [is_gone(pid) for pid in suite.notes("pids")] == [True, True]


@pytest.mark.parametrize("own_session", [False, True])
def test_a_child_that_holds_the_output_neither_hangs_the_run_nor_stays(suite, own_session):
    if own_session and sys.platform != "linux":
        pytest.skip("only Linux lets us adopt a daemon")
    suite.replay("a", "", "1")
    suite.fake_agent(f'note("pids", subprocess.Popen(["sleep", "300"], start_new_session={own_session}).pid); print(1)')
    finish(suite.start(), seconds=30).expect(0)
    assert [is_gone(pid) for pid in suite.notes("pids")] == [True]


@pytest.mark.parametrize("stream", [1, 2])
def test_endless_output_fails_at_the_cap_with_memory_flat(suite, stream):
    suite.replay("a", "", "1")
    suite.fake_agent(f'print(1, flush=True)\nwhile True: os.write({stream}, b"1\\n" * 32768)')
    # The limit on data is what shows that memory stays flat.
    ran = suite.run(prefix=["sh", "-c", 'ulimit -d 200000; exec "$@"', "sh"])
    ran.expect(1, "FAIL: replay/a printed more than the limit of 32 MB")
    assert len(ran.out) < 2000
    assert len(suite.everything_written()) < 200_000


def test_a_childs_last_words_are_there_as_soon_as_its_exit_is(tmp_path):
    async def last_words():
        async with started(["/bin/sh", "-c", "echo bye"], cwd=tmp_path, env={}, log=True) as child:
            wait_for(lambda: child.code is not None)  # without giving the loop a turn
            return child.streams[0].text()

    assert asyncio.run(last_words()) == "bye\n"
