"""Giving classes and ids other names, alike in HTML, CSS and simple scripts.

A name that a page uses in a way that we cannot follow keeps its old spelling, since the page itself must go on working.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tinycss2

from test_agent.web.changes import markup
from test_agent.web.changes.handler import WebChange
from test_agent.web.changes.markup import Token, TokenType
from test_agent.web.changes.source import Language, PageSource, rewriting
from test_agent.web.changes.texts import SCRIPT_ASIDE, SCRIPT_STRING

Rename = Callable[[str], str]

_NAME = r"[A-Za-z_][\w-]*"
_WITH_NAMES = (
    *("class", "id", "for", "form", "list", "headers", "popovertarget", "commandfor"),
    *("aria-labelledby", "aria-describedby", "aria-controls", "aria-owns", "aria-activedescendant"),
)
_WITH_LINKS = ("href", "xlink:href")
_READ_BY_CODE = r"data-.+|hx-.+|x-.+|v-.+|[:@].+"
# What stands before a string in a script that holds names, or a selector.
_BEFORE_NAMES = (
    r"(?:getElementById|getElementsByClassName|classList\.(?:add|remove|toggle|contains)|(?:add|remove|has|toggle)Class)"
    r"\(\s*|\.(?:className|id)\s*=\s*"
)
_BEFORE_A_SELECTOR = r"(?:querySelector(?:All)?|closest|matches|jQuery|(?<!\w)\$)\(\s*"
_IN_A_SCRIPT = (
    rf"{SCRIPT_ASIDE}|(?:(?P<names>{_BEFORE_NAMES})|(?P<selector>{_BEFORE_A_SELECTOR}))?(?P<string>{SCRIPT_STRING})"
)
_IN_MARKUP = r"""(\b(?:class|id|for)=\\?["'])([\w -]+)(?=\\?["'])"""


def renamable(sources: Sequence[PageSource], selectors: Sequence[str] = ()) -> list[str]:
    """The names on these pages that can be changed without harm to them, or to these selectors."""
    tags = [tag for source in sources if source.language is Language.HTML for tag in markup.tokens_of(source.text)]
    given = (value for tag in tags for name, value in tag.attributes if name in ("class", "id") and value)
    names = {name for value in given for name in value.split() if re.fullmatch(_NAME, name, re.ASCII)}
    hidden = [source._replace(text=renamed(source, dict.fromkeys(names, "_"))) for source in sources]
    texts = [*selectors, *(text for source in hidden for text in _unfollowed(source))]
    words = {word for text in texts for word in re.findall(r"[\w-]+", text)}
    return sorted(name for name in names if words.isdisjoint(_parts(name)))


def renaming(new: Mapping[str, str]) -> WebChange:
    return rewriting(lambda source, _: renamed(source, new))


def renamed(source: PageSource, new: Mapping[str, str]) -> str:
    def rename(name: str) -> str:
        return new.get(name, name)

    edit = {Language.HTML: _in_html, Language.CSS: _in_css, Language.SCRIPT: _in_script}.get(source.language)
    return edit(source.text, rename) if edit else source.text


def _parts(name: str) -> Iterator[str]:
    """A script may put `row-7` together from `row-`, or `boat_form` from `_form`. A selector may look for either."""
    yield name
    yield from (name[: found.end()] for found in re.finditer(r"[-_]|\D(?=\d)", name))
    yield from (name[found.start() :] for found in re.finditer(r"[-_]", name))


def _unfollowed(source: PageSource) -> Iterator[str]:
    """The texts in which a name may still stand, once all that we follow are gone."""
    if source.language is Language.SCRIPT:
        yield from _unfollowed_in_script(source.text)
    elif source.language is Language.CSS:
        yield from _unfollowed_in_css(source.text)
    elif source.language is Language.JSON:
        yield from re.findall(r"""\b(?:class|id)=\\?["']([\w -]+)""", source.text)
    elif source.language is Language.HTML:
        for token in markup.tokens_of(source.text):
            if token.type is TokenType.TEXT and token.within in markup.CODE_ELEMENTS:
                yield from (_unfollowed_in_css if token.within == "style" else _unfollowed_in_script)(token.text)
            for name, value in token.attributes:
                if _is_a_script(name, value or ""):
                    yield from _unfollowed_in_script(value or "")
                elif re.fullmatch(_READ_BY_CODE, name) or "url(#" in (value or ""):
                    yield value or ""


def _unfollowed_in_script(code: str) -> Iterator[str]:
    yield from (found["string"] or "" for found in re.finditer(_IN_A_SCRIPT, code))
    # A browser makes a variable of each id, and a script may use one as a key.
    bare = re.sub(_IN_A_SCRIPT, " ", code)
    declared = set(re.findall(r"\b(?:const|let|var)\s+(\w+)", bare))
    yield from set(re.findall(r"\w+", bare)) - declared


def _is_a_script(attribute: str, value: str) -> bool:
    return attribute.startswith("on") or value.startswith("javascript:")


def _unfollowed_in_css(css: str) -> list[str]:
    return re.findall(r"\[\s*(?:class|id|for|href)\s*[~|^$*]?=[^\]]*|url\(\s*[\"']?#[\w-]+", css)


def _in_list(names: str, rename: Rename) -> str:
    return re.sub(r"\S+", lambda found: rename(found[0]), names)


def _in_html(page: str, rename: Rename) -> str:
    def value_of(name: str, value: str) -> str:
        if _is_a_script(name, value):
            return _in_script(value, rename)
        if name in _WITH_LINKS:
            address, mark, fragment = value.partition("#")
            return address + mark + rename(fragment)
        return _in_list(value, rename) if name in _WITH_NAMES else value

    def text(token: Token) -> str:
        edit = {"script": _in_script, "style": _in_css}.get(token.within)
        return edit(token.text, rename) if edit else token.text

    return markup.rewritten(page, value_of, text)


def _in_script(code: str, rename: Rename) -> str:
    def in_string(found: re.Match[str]) -> str:
        if not (literal := found["string"]):
            return found[0]
        content = literal[1:-1]
        if found["names"]:
            content = _in_list(content, rename)
        elif found["selector"] and "<" not in content:
            content = re.sub(rf"\[[^\]]*\]|(?<=[.#]){_NAME}", lambda part: rename(part[0]), content)
        else:
            content = re.sub(_IN_MARKUP, lambda part: part[1] + _in_list(part[2], rename), content)
        return found[0].removesuffix(literal) + literal[0] + content + literal[-1]

    return re.sub(_IN_A_SCRIPT, in_string, code)


def _in_css(css: str, rename: Rename) -> str:
    nodes = tinycss2.parse_component_value_list(css)
    before = tinycss2.serialize(nodes)
    _in_rules(nodes, rename)
    return css if (after := str(tinycss2.serialize(nodes))) == before else after


def _in_rules(nodes: Iterable[Any], rename: Rename) -> None:
    """What stands before a block is a selector, and what ends in a semicolon is not: `#fab` may be a colour."""
    prelude: list[Any] = []
    for node in nodes:
        if node.type == "{} block":
            _in_selector(prelude, rename)
            _in_rules(node.content, rename)
        prelude = [] if node.type == "{} block" or node == ";" else [*prelude, node]


def _in_selector(nodes: Sequence[Any], rename: Rename) -> None:
    for before, node in zip([None, *nodes], nodes, strict=False):
        if node.type == "hash" or (node.type == "ident" and before == "."):
            node.value = rename(node.value)
        elif node.type == "function":
            _in_selector(node.arguments, rename)
        elif node.type == "() block":
            _in_selector(node.content, rename)
