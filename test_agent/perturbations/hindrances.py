"""The perturbations that only make a case harder, so that it must pass as it is."""

from dataclasses import replace

from test_agent.core.results import Cause, Verdict
from test_agent.core.text import clip
from test_agent.core.variants import Label
from test_agent.perturbations.disturbance import Disturbance
from test_agent.variants.made_up import made_up_name
from test_agent.variants.results import VariantVerdict
from test_agent.variants.subject import NotTried, Subject
from test_agent.variants.trials import TrialResult
from test_agent.web.changes.additions import is_opened, with_a_banner
from test_agent.web.changes.faults import delaying, failing_once
from test_agent.web.changes.handler import WebChange, unchanged
from test_agent.web.changes.renaming import renamable, renaming
from test_agent.web.changes.source import Language

_TOO_MANY_REQUESTS = 429


def slow(subject: Subject) -> Disturbance:
    seconds = round(subject.random("slow").uniform(2, 3), 1)
    return _on(subject, delaying(seconds), f"Each page took {seconds} s longer.")


def flaky(subject: Subject) -> Disturbance:
    return _on(subject, failing_once(), "The first request for each page got 503.")


def banner(subject: Subject) -> Disturbance:
    if not any(page.source.language is Language.HTML and is_opened(page.request) for page in subject.seen.pages):
        raise NotTried("it opens no page of HTML")
    return _on(subject, with_a_banner(), 'A dialog covered each page until "Accept cookies" was clicked.')


def renamed(subject: Subject) -> Disturbance:
    selectors = [spec.expected for spec in subject.case.assertions if spec.language == "selector"]
    if not (names := renamable([each.source for each in subject.seen.fetched], selectors)):
        raise NotTried("its pages have no class or id that can be renamed without harm")
    new = {name: made_up_name(subject.random(f"renamed {name}")) for name in names}
    return _on(subject, renaming(new), clip(f"Renamed: {', '.join(f'{old} to {new[old]}' for old in new)}", 300))


def rate_limit(subject: Subject) -> Disturbance:
    def judge(ended: TrialResult) -> VariantVerdict | None:
        """Any other error of the provider is none of our doing."""
        is_an_outage = ended.result.verdict == Verdict.ERROR and ended.result.cause == Cause.PROVIDER
        if is_an_outage and list(ended.seen.model_statuses) == [_TOO_MANY_REQUESTS]:
            return VariantVerdict(Label.BROKE, "it gave up when its first call got 429")
        return None

    case = replace(subject.case, is_rate_limited=True, web_change=unchanged)
    return Disturbance(case, judge, lambda seen: bool(seen.model_statuses), ("Its first call to the model got 429.",))


def _on(subject: Subject, change: WebChange, note: str) -> Disturbance:
    return Disturbance(replace(subject.case, web_change=change), notes=(note,))
