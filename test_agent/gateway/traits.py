"""What the gateway must know of one sort of agent to script it, replay it and see its actions. A preset supplies it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from test_agent.gateway.conversation import Call, Reply
from test_agent.gateway.wire import Body

Rename = Callable[[str, Any], Any]  # takes a kind of id and a recorded id, and gives the present one


class IdKind(NamedTuple):
    """Regexes, each with one group: the id."""

    definitions: Sequence[str]  # where the listing of a page gives it
    quotes: Sequence[str] = ()  # where the history mentions it


class IdRules(NamedTuple):
    """Ids that vary between runs. A mask would not do, since the recorded reply would then click the wrong element."""

    kinds: Mapping[str, IdKind] = {}
    # Takes a text or a JSON object of a reply, and its request. It must leave the keys and their order as they are.
    renamed: Callable[[Any, Body, Rename], Any] = lambda value, *_: value


class AgentTraits(NamedTuple):
    sends_history: bool = True  # else a turn script answers in order
    # The JSON for a last call that a turn script may leave out, by a regex for its system prompt.
    closing_replies: Mapping[str, Body] = {}
    masks: Mapping[str, str] = {}  # regexes for what varies, each with its replacement
    ids: IdRules = IdRules()
    # Takes the same part of a recorded and a present request, and drops what only one of them had room for.
    cut_alike: Callable[[Any, Any], tuple[Any, Any]] = lambda old, new: (old, new)
    actions: Callable[[Body, Reply], Sequence[Call]] = lambda _, reply: reply.calls  # that a reply asks for
    action_names: Callable[[Body], Sequence[str]] = lambda _: ()  # that a request offers, beside its tools


NO_TRAITS = AgentTraits()
