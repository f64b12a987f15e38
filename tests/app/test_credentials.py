"""Credential files that several runs want at once."""

import asyncio

import pytest
from harness import finish, sh, wait_for

from test_agent.app import credentials
from test_agent.app.credentials import InjectedFile, injected
from test_agent.core.errors import SetupError

OK = ("exit_code", "0")


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_run_waits_also_from_another_suite_and_the_users_file_comes_back(suite, killed):
    mine = suite.write("shared/.env", "mine")
    suite.drill_suite(credential_injection={"files": [{"credential": "db", "path": str(mine)}]})
    until_told = "touch ../started; until [ -e ../go ]; do sleep 0.05; done"
    suite.drill("a", sh(f"{until_told}; cat {mine} >> ../seen; echo >> ../seen", OK), step_timeout=100)
    for name in ("app", "a"):
        suite.write(f"../other/drills/{name}.yaml", suite.read(f"drills/{name}.yaml"))
    first = suite.start(env={"TEST_AGENT_CREDENTIAL_DB": "first"})
    wait_for((suite.outside / "started").exists)
    second = suite.start("--suite", "../other", env={"TEST_AGENT_CREDENTIAL_DB": "second"})
    assert any(line.startswith("Waiting for another run") for line in second.stderr)
    assert mine.read_text() == "first"
    if killed:
        first.kill()
    (suite.outside / "go").touch()
    assert [finish(first).code, finish(second).code] == [-9 if killed else 0, 0]
    assert suite.notes("seen")[-1] == "second"
    assert {path.name: path.read_text() for path in mine.parent.iterdir()} == {".env": "mine"}


def test_runs_that_want_two_files_in_either_order_take_turns(tmp_path):
    paths = [tmp_path / "new/a", tmp_path / "b"]
    paths[1].write_text("mine")

    async def run(name, order):
        async with injected([InjectedFile(path, name, 0o600) for path in order], print):
            await asyncio.sleep(0.01)
            return {path.read_text() for path in paths}

    async def three():
        return await asyncio.gather(run("x", paths), run("y", paths[::-1]), run("z", paths))

    assert asyncio.run(three()) == [{"x"}, {"y"}, {"z"}]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "mine"}


def test_the_wait_has_a_limit_and_one_file_under_two_names_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "WAIT_SECONDS", 0)
    (tmp_path / "link").symlink_to(tmp_path)
    one, other = (InjectedFile(tmp_path / name, name, 0o600) for name in ("a", "link/a"))

    async def nested(outer, inner):
        async with injected(outer, print), injected(inner, print):
            pass

    with pytest.raises(SetupError, match=r"another run still has a credential at .* the limit of 0 s"):
        asyncio.run(nested([one], [other]))
    with pytest.raises(SetupError, match="are the same file, so it is injected twice"):
        asyncio.run(nested([one, other], []))
    assert [path.name for path in tmp_path.iterdir()] == ["link"]
