"""A call's result in words for the model, and the pages of a long one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from test_agent.actions.model_steps.toolbox import READ, Refused, Toolbox
from test_agent.attempt.context import AttemptContext
from test_agent.core.output import Output
from test_agent.core.text import clip
from test_agent.gateway.scenario_chat import OUTPUT_MARK, PAGE_MARK
from test_agent.tools.dialogs import HANDLE_DIALOG

_PAGE = 4000  # characters of a result
_PLAIN_HEADERS = ("date", "server", "vary", "connection", "keep-alive")


class ResultText(NamedTuple):
    """The model sees `mark` between our lines and the app's. Reports and turn scripts do without it."""

    head: Sequence[str]
    body: str | None = None
    mark: str = OUTPUT_MARK

    def __str__(self) -> str:
        return "\n".join(self.head if self.body is None else [*self.head, self.body])


def in_words(output: Output) -> ResultText:
    details = output.details
    if dialog := details.get("open_dialog"):
        advice = f"It stays open for your next call. {HANDLE_DIALOG} answers it, and any other tool accepts it."
        return ResultText([f"The page opened {dialog_in_words(dialog)}", advice])
    if "refs" in details:
        return ResultText([f"Page {details['url']}"], details["refs"])
    if "headers" in details:
        shown = ((name, value) for name, value in details["headers"].items() if name not in _PLAIN_HEADERS)
        head = [f"{output.code} {details['url']}, {_size(details)}", *(f"{n}: {clip(v, 200)}" for n, v in shown), ""]
        return ResultText([*head, "(binary)"]) if "\0" in output.text else ResultText(head, output.text)
    if "filename" in details:
        head = [f"Downloaded {details['filename']}, {_size(details)}"]
        return ResultText(head, output.text) if details["is_text"] else ResultText([*head, "(binary)"])
    if "exit_code" in details:
        return ResultText([f"Exit code {output.code}"], output.text)
    if "status_code" in details:
        return ResultText(
            [f"Status {output.code}" if output.code else "Done."], output.text if "url" in details else None
        )
    if details.get("changes"):
        return ResultText([output.text, f"{details['changes']} rows changed"])
    return ResultText([], output.text or None)


def with_the_page(text: ResultText, page: Output) -> ResultText:
    head, tree, _ = in_words(page)
    return ResultText([*filter(None, [str(text)]), *head], tree, PAGE_MARK)


def dialog_in_words(facts: Mapping[str, str]) -> str:
    return f"a dialog ({facts['dialog_type']}): {' '.join(facts['message'].split())}"


def _size(details: Mapping[str, Any]) -> str:
    return f"{details['size']} bytes, sha256 {details['sha256'][:12]}…"


class Pager:
    def __init__(self, context: AttemptContext, toolbox: Toolbox) -> None:
        self._context, self._toolbox = context, toolbox
        self._results: list[str] = []

    def first_page(self, result: ResultText) -> str:
        """Redacted, and then cut. The whole goes to a file."""
        redact = self._context.secrets.redact
        text = redact(str(result)) or "It gave no output."
        if len(text) > _PAGE:
            self._results.append(text)
            self._context.files[f"results/{len(self._results)}.txt"] = text
            self._toolbox.offer(READ)
            text = self.read(len(self._results), 1)
        head = redact("".join(f"{line}\n" for line in result.head))
        if result.body is None or not text.startswith(head):
            return text
        return f"{head}{result.mark}\n{text.removeprefix(head)}"

    def read(self, result: int, page: int) -> str:
        if not 1 <= result <= len(self._results):
            raise Refused(f"there is no result {result}")
        text, size = self._results[result - 1], _PAGE - 100
        if not 1 <= page <= (pages := -(-len(text) // size)):
            raise Refused(f"result {result} has {pages} pages")
        mark = f"[Page {page} of {pages} of result {result}. {READ} gives the others.]"
        return f"{text[(page - 1) * size : page * size]}\n{mark}"
