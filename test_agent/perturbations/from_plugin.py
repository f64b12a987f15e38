"""A perturbation that a plugin registers as a function of one page."""

from dataclasses import replace
from functools import partial

from test_agent.core.plugin_calls import PluginFunction
from test_agent.core.plugin_types import WebPage
from test_agent.core.registry import Registration
from test_agent.perturbations.disturbance import Disturbance
from test_agent.perturbations.registry import Perturbation
from test_agent.variants.plugin_pages import PluginPages
from test_agent.variants.subject import NotTried, Subject


def adapt(owner: Registration, given: object) -> Perturbation:
    return Perturbation(partial(_disturb, PluginFunction.of(owner, given, WebPage)))


def _disturb(function: PluginFunction, subject: Subject) -> Disturbance:
    pages = PluginPages(function)
    if not pages.would_change(subject.seen):
        raise NotTried("it changes none of the case's pages")
    return Disturbance(replace(subject.case, web_change=pages), plugin_error=lambda: pages.error)
