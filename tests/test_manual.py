"""The manual, held to the code and to itself."""

import re
import tomllib

from harness import REPOSITORY

from test_agent.cli.main import commands
from test_agent.config import case_settings, settings
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


def rows_under(title):
    section = (REPOSITORY / "docs/settings.md").read_text().split(f"# {title}\n")[1].split("\n#")[0]
    return [row.split("|")[1:-1] for row in section.splitlines() if row.startswith("|")][2:]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        outside_code = re.sub(r"`[^`\n]*`", "", prose(page))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", outside_code):
            file = page.parent / target if target else page
            assert file.exists() and (not anchor or anchor in anchors(file)), (page.name, target, anchor)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_every_flag_is_named():
    manual = "".join(page.read_text() for page in PAGES)
    flags = [
        param.opts for command in commands.commands.values() for param in command.params if param.opts[0][0] == "-"
    ]
    assert len(flags) > 50
    assert [opts for opts in flags if not any(re.search(rf"(?<![\w-]){flag}(?![\w-])", manual) for flag in opts)] == []


def test_the_reference_has_exactly_the_settings_that_exist_and_their_true_defaults(tmp_path):
    keys, stated = {}, ""
    for table, key, default, _ in rows_under("The file"):
        if table.strip():
            stated += f"{names(table)[0]}\n"
            own = keys[names(table)[0].strip("[]")] = set()
        own.update(names(key))
        for value in names(default) if default.strip().startswith("`") else ():
            stated += f"{value}\n" if " = " in value else "".join(f"{name} = {value}\n" for name in names(key))
    assert keys == {name: set(table) for name, table in (*settings.TABLES.items(), ('prices."MODEL"', settings.PRICE))}
    assert {name for key, *_ in rows_under("Cases") for name in names(key)} == set(case_settings.READERS)
    assert {name for key, _ in rows_under("Services") for name in names(key)} == set(settings.SERVICE)

    (tmp_path / "fixtures").mkdir()
    unstated = load_settings(tmp_path, {}, diagnostics := Diagnostics())
    (tmp_path / "test-agent.toml").write_text(
        stated := stated.replace('[prices."MODEL"]\n', "").replace("plugins = []\n", "")
    )
    assert tomllib.loads(stated)["fixtures"]["port"]
    loaded = load_settings(tmp_path, {}, diagnostics)
    assert not diagnostics.errors
    assert [name for name in loaded._fields if getattr(loaded, name) != getattr(unstated, name)] == []
