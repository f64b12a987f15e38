"""The manual, held to the code and to itself."""

import re
import tomllib

from harness import REPOSITORY

from test_agent.agents.providers import ALL_KEY_VARIABLES
from test_agent.app.ready_check import READY_KEYS
from test_agent.cli.registry import COMMANDS, load_command
from test_agent.config import app_settings, case_settings, plugin_settings, settings
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics
from test_agent.formats.qa.table import COLUMNS
from test_agent.gateway.turns import TURN_KEYS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
REFERENCE = REPOSITORY / "docs/reference"


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


def rows_under(title, page="settings.md"):
    section = (REFERENCE / page).read_text().split(f"# {title}\n")[1].split("\n#")[0]
    return [row.split("|")[1:-1] for row in section.splitlines() if row.startswith("|")][2:]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in [*PAGES, *REPOSITORY.glob("examples/*/README.md")]:
        outside_code = re.sub(r"`[^`\n]*`", "", prose(page))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", outside_code):
            file = page.parent / target if target else page
            assert file.exists() and (not anchor or anchor in anchors(file)), (page.name, target, anchor)
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(REPOSITORY)})" not in prose(PAGES[0])] == []


def test_every_flag_is_named():
    manual = "".join(page.read_text() for page in PAGES)
    flags = [param.opts for name in COMMANDS for param in load_command(name).params if param.opts[0][0] == "-"]
    assert len(flags) > 50
    assert [opts for opts in flags if not any(re.search(rf"(?<![\w-]){flag}(?![\w-])", manual) for flag in opts)] == []


def stated_defaults(rows):
    """By key, the default in TOML. It is None where the cell is empty or in words."""
    return {name: names(cell)[0] if cell.strip().startswith("`") else None for key, cell in rows for name in names(key)}


def tables_of_the_file():
    rows = {}
    for table, key, default, _ in rows_under("The file"):
        if table.strip():
            own = rows[names(table)[0].strip("[]")] = []
        own.append((key, default))
    return {table: stated_defaults(own) for table, own in rows.items()}


def assert_as_declared(stated, declared):
    assert set(stated) == set(declared)
    for name, key in declared.items():
        if stated[name] is None:
            assert not key.default, name
        else:
            assert key.read(tomllib.loads(f"value = {stated[name]}")["value"]) == key.default, name


def test_the_reference_has_exactly_the_declared_settings_and_defaults():
    declared = {name: key.fields for name, key in settings.KEYS.items() if key.fields}
    assert declared.pop("scenarios") is declared["app"]
    declared['prices."MODEL"'] = settings.PRICE_KEYS
    stated = tables_of_the_file()
    assert stated.pop("targets.NAME") == {"[agent]": None}
    assert set(stated) == set(declared)
    for table, keys in declared.items():
        assert_as_declared(stated[table], keys)
    assert_as_declared(stated_defaults(row[:2] for row in rows_under("Ready checks")), READY_KEYS)
    assert_as_declared(stated_defaults(row[:2] for row in rows_under("Plugins")), plugin_settings.KEYS)
    assert {name for key, *_ in rows_under("Cases") for name in names(key)} == set(case_settings.CASE_KEYS)
    assert {name for key, _ in rows_under("Services") for name in names(key)} == set(settings.SERVICE_KEYS)


def test_a_file_that_spells_out_the_defaults_changes_nothing(tmp_path):
    (tmp_path / "fixtures").mkdir()
    unstated = load_settings(tmp_path, {}, diagnostics := Diagnostics())
    lines = [
        f"{table}.{name} = {value}"
        for table, defaults in tables_of_the_file().items()
        for name, value in defaults.items()
        if value and name not in ("plugins", "base_url")  # an error without opencode; it says that there is an app
    ]
    assert "fixtures.port = 8081" in lines
    (tmp_path / "test-agent.toml").write_text("\n".join(lines))
    assert load_settings(tmp_path, {}, diagnostics) == unstated
    assert not diagnostics.errors


def test_every_variable_is_named():
    overriding = [
        name for table in settings.KEYS.values() for key in (table.fields or {}).values() for name in key.variables
    ]
    assert "MAX_TOKENS" in overriding
    manual = "".join((REFERENCE / page).read_text() for page in ("settings.md", "scenarios.md", "history.md"))
    variables = [*overriding, *app_settings.VARIABLES, *ALL_KEY_VARIABLES]
    assert [name for name in variables if not re.search(f"`{name}[`=]", manual)] == []


def test_the_keys_of_a_turn_and_the_columns_of_a_table_are_named():
    turn_scripts = "|".join(cell for row in rows_under("Turn scripts", "scripted-model.md") for cell in row)
    assert set(TURN_KEYS) <= set(names(turn_scripts))
    assert set(COLUMNS) <= set(names(prose(REPOSITORY / "docs/reference/live.md")))
