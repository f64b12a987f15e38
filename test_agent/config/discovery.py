"""Reading a whole suite, so that no case can vanish quietly."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.agents.registry import PRESETS
from test_agent.assertions.spec import Source
from test_agent.config import case_settings
from test_agent.config.plugin_settings import activate_plugins
from test_agent.config.settings import read_settings
from test_agent.config.settings_file import read_settings_file
from test_agent.core.errors import Diagnostics, SetupError, unknown
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import named_secrets
from test_agent.core.registry import REGISTERED
from test_agent.core.results import DETERMINISTIC, LIVE
from test_agent.core.settings import Settings
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.formats import mock_models
from test_agent.formats.registry import load_cases, with_options_applied
from test_agent.runner.case import Case
from test_agent.web.site import read_sites

_with_the_app = Lazy("formats.case_assertions:with_the_app")


class Suite(NamedTuple):
    settings: Settings
    cases: Sequence[Case]

    def with_target(self, name: str) -> "Suite":
        """The same cases, for one of the suite's targets."""
        if name == self.settings.target.name:
            return self
        settings = with_target(self.settings, name)
        return Suite(settings, [replace(case, target=settings.target) for case in self.cases])


def with_target(settings: Settings, name: str) -> Settings:
    if name not in settings.targets:
        raise SetupError(unknown("target", name, settings.targets))
    target = settings.targets[name]
    return settings._replace(target=target, named_secrets={**settings.named_secrets, **named_secrets(target.agent.env)})


def suite_root(folder: Path) -> Path:
    if not folder.is_dir():
        raise SetupError(f"--suite {folder} is not a folder")
    return folder.resolve()


def load_settings(
    root: Path, environ: Mapping[str, str], diagnostics: Diagnostics, *, with_plugins: bool = True
) -> Settings:
    """The suite's plugins become those of the current context."""
    document, raw = read_settings_file(root, diagnostics)
    has_its_plugins = with_plugins and activate_plugins(root, document, raw)
    return _settings(root, document, raw, environ, has_its_plugins=has_its_plugins)


def _settings(
    root: Path, document: Document, raw: dict[str, Any], environ: Mapping[str, str], *, has_its_plugins: bool
) -> Settings:
    """Without its plugins, each use of what they add would be one more error, and hide the cause."""
    if not has_its_plugins:
        document = document._replace(diagnostics=Diagnostics())
    settings = read_settings(root, document, raw, environ)
    if has_its_plugins and not REGISTERED.get({}):
        return settings
    # A plugin sees all our variables, and its messages may show one.
    of_presets = (secret for preset in PRESETS.from_plugins.values() for secret in preset().secrets)
    return settings._replace(secrets=(*settings.secrets, *settings.inherited_secrets, *of_presets))


def load_suite(root: Path, environ: Mapping[str, str], diagnostics: Diagnostics, *, updating: bool = False) -> Suite:
    """Whatever is wrong goes to `diagnostics`. The suite's plugins become those of the current context."""
    document, raw = read_settings_file(root, diagnostics)
    has_its_plugins = activate_plugins(root, document, raw)
    settings = _settings(root, document, raw, environ, has_its_plugins=has_its_plugins)
    if not has_its_plugins:  # the cases may use what they add, too
        return Suite(settings, [])
    files = SuiteFiles(settings, diagnostics, updating=updating)
    earlier = len(diagnostics.errors)
    tables = raw.get("case", {})
    cases = case_settings.with_assertions(load_cases(files), document, tables, files)
    if (site := read_sites(settings, diagnostics)) is not None:
        cases = [replace(case, site=site) if case.layer == DETERMINISTIC else case for case in cases]
    mocked = list(mock_models.load(cases, files, site))
    cases += case_settings.with_assertions(mocked, document, tables, files, {case.id for case in cases})
    _check_ids(cases, files)
    all_read = len(diagnostics.errors) == earlier
    cases = case_settings.apply(cases, document, tables, all_read=all_read)
    cases = with_options_applied(cases, files)
    if any(spec.source is Source.DATABASE for case in cases for spec in case.assertions):
        cases = list(_with_the_app(cases, files))
    files.report_unused()
    settings = settings._replace(secrets=(*settings.secrets, *files.declared))
    return Suite(settings, [replace(case, site=None) if case.site and case.layer == LIVE else case for case in cases])


def _check_ids(cases: Sequence[Case], files: SuiteFiles) -> None:
    """Ids name files, and macOS doesn't tell their letter case apart."""
    seen: dict[str, Case] = {}
    for case in cases:
        first = seen.setdefault(unicodedata.normalize("NFC", case.id).casefold(), case)
        if first is not case:
            how = "is also the id of" if first.id == case.id else f"differs only in letter case from {first.id}, at"
            files.diagnostics.error(f"{case.id} {how} {files.shown(first.source)}:{first.line}", case.source, case.line)
