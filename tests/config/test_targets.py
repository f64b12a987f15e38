"""`[targets.NAME]`."""

import pytest
from harness import load

from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics


def settings_of(folder, text, **environ):
    folder.settings(text)
    settings = load_settings(folder.root, environ, diagnostics := Diagnostics())
    diagnostics.raise_errors()
    return settings


def test_a_target_is_laid_over_the_agent_and_its_variables(folder):
    text = '[agent]\nargs = ["-a"]\nenv = { A = "1", B = "2" }\n'
    text += '[targets.pro]\nmodel = "pro"\nenv = { B = "3" }\n[targets.same]'
    settings = settings_of(folder, text, LP_MODEL="flash", LP_BASE_URL="http://here", GEMINI_API_KEY="key-12345678")
    default, pro, same = settings.targets.values()
    assert settings.target == default == same._replace(name="default")
    assert (pro.name, pro.model) == ("pro", default.model._replace(name="pro"))
    assert (pro.agent.args, pro.agent.env["A"], pro.agent.env["B"]) == (("-a",), "1", "3")
    assert settings.judge_model.name == "flash"


def test_another_provider_gets_its_own_key_and_not_the_agents_address(folder):
    text = '[agent]\nbase_url = "http://here"\n[targets.o]\nprovider = "openai"\nenv = { MY_TOKEN = "token-12345678" }'
    settings = settings_of(folder, text, GEMINI_API_KEY="key-12345678", OPENAI_API_KEY="other-12345678")
    assert settings.targets["o"].model[:4] == ("openai", "gemini-3.6-flash", None, "other-12345678")
    assert "token-12345678" in settings.secrets


OWN = 'command = ["own", "{task}"]'


@pytest.mark.parametrize(
    ("agent", "target", "expected"),
    [
        (f'{OWN}\nargs = ["-a"]', 'preset = "lightpanda"', ("lightpanda", (), ())),
        ('preset = "lightpanda"', OWN, (None, ("own", "{task}"), ())),
        ('preset = "browser-use"\nargs = ["-a"]', OWN, ("browser-use", ("own", "{task}"), ("-a",))),
        (f'preset = "codex"\n{OWN}', 'preset = "codex"', ("codex", ("own", "{task}"), ())),
    ],
)
def test_another_agent_leaves_behind_what_is_particular_to_the_first(folder, agent, target, expected):
    own = settings_of(folder, f"[agent]\n{agent}\n[targets.t]\n{target}").targets["t"].agent
    assert (own.preset, own.command, own.args) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[targets.default]", "1: a target's name cannot be 'default', which is taken"),
        ("[targets.a]\n[targets.A]", "2: a target's name cannot be 'A'"),
        ('[targets."../a"]', "1: a target's name must be up to 80 letters"),
        ("[targets.con]", "1: a target's name cannot be 'con'"),
        ('[targets]\nmodel = "a"', "2: expected keys with values here"),
        ("targets = 3", "1: expected keys with values here"),
        ('[targets.a]\n\nmodle = "a"', "3: unknown key 'modle'; did you mean 'model'?"),
        ('[agent]\nworkspace = "."\n[targets.a]\nworkspace = "nowhere"', "4: workspace names 'nowhere'"),
        ('[agent]\nworkspace = "nowhere"\n[targets.a]', "2: workspace names 'nowhere'"),
    ],
)
def test_a_bad_one_is_named_once_with_its_line(folder, text, message):
    folder.settings(text)
    folder.write("cases/a.tsv", "Where?\tOslo\n")
    assert len(load(folder).expect_errors(f"test-agent.toml:{message}").errors) == 1
