"""The error of a tool that gave no output."""


class ToolFailed(Exception):
    """`quoted` is what a page or a program said about it."""

    def __init__(self, what: str, quoted: str = "") -> None:
        super().__init__(what)
        self.quoted = quoted
