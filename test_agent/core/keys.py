"""Declaring a key of a settings file, a case file or a tool's arguments."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

Reader = Callable[[Any], Any]  # gives the typed value, or raises `ValueError` with what it wanted
KeyPath = tuple[str | int, ...]
ANY_TYPE = ("string", "number", "boolean", "null", "array", "object")


class Key(NamedTuple):
    type: str | tuple[str, ...]  # as in JSON Schema. Editors flag any other, so it names all that the reader takes.
    help: str
    reader: Reader | None = None  # None keeps the value as it is
    default: Any = None
    required: bool = False
    choices: Collection[str] = ()  # may be a registry, which differs from suite to suite
    items: "Key | None" = None  # of an array, or of an object with any keys
    fields: "Mapping[str, Key] | None" = None  # of an object with known keys
    one_of: tuple[str, ...] = ()  # fields that rule each other out
    any_of: tuple[str, ...] = ()  # fields of which one is needed
    language: str = "text"  # decides how the value of a placeholder in it is escaped
    variables: tuple[str, ...] = ()  # the first of these that is set overrides a setting
    or_one: bool = False  # one item may stand for the array
    variants: "tuple[Key, ...]" = ()  # other objects that it may be, each known by its required field
    shape: str | None = None  # its name in a JSON Schema, where it contains itself or a registry says more of it

    def read(self, value: Any) -> Any:
        return self.reader(value) if self.reader else value


class Table(dict[str, Any]):
    """The keys that a file gives. `table[name]` is the declared default for any other."""

    def __init__(self, declared: Mapping[str, Key], given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self._declared = declared

    def __missing__(self, name: str) -> Any:
        return self._declared[name].default
