"""The tools that act on a page."""

from functools import partial
from typing import TYPE_CHECKING

from test_agent.core import values
from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.dialogs import HANDLE_DIALOG, facts_of
from test_agent.tools.errors import ToolFailed
from test_agent.tools.page.presentation import glide
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool, action

if TYPE_CHECKING:
    from playwright.async_api import Locator

_KEYS = ("Enter", "Tab", "Escape", "Backspace", "Delete", "Home", "End", "PageUp", "PageDown", "Space", "Insert")
_KEYS_BY_LOWER = {
    key.lower(): key
    for key in (
        *(*_KEYS, "Control", "Shift", "Alt", "Meta"),
        *(f"Arrow{way}" for way in ("Up", "Down", "Left", "Right")),
        *(f"F{number}" for number in range(1, 13)),
    )
} | {"ctrl": "Control", "esc": "Escape", "cmd": "Meta"}
_KEY_MS = 60
_DRAG_STEPS = 10
_DIALOG_MS = 10_000


async def _reach(session: ToolSession, args: Args, *, to_click: bool = False) -> "Locator":
    tabs = await session.tabs()
    element = await tabs.elements.find(args, to_click=to_click)
    if args.get("animate_cursor", session.options.cursor):
        await glide(tabs, element)
    typed = args.get("text", args.get("value", ""))
    if (
        session.is_filming
        and session.context.secrets.found_in(typed)
        and await element.get_attribute("type") != "password"
    ):
        raise ToolFailed("this would type a secret in a visible field, which must not appear in a clip")
    return element


async def clickable(session: ToolSession, args: Args) -> "Locator":
    """A trial has its own time limit, where a click's would include the page that it leads to."""
    element = await _reach(session, args, to_click=True)
    await session.require_tabs().elements.use(args, partial(element.click, trial=True))
    return element


async def _click(session: ToolSession, args: Args) -> Output:
    element, tabs = await clickable(session, args), session.require_tabs()
    page = element.page
    opens_a_tab = await element.evaluate("(element) => element.closest('a[href]')?.target === '_blank'")
    await element.click(button=args.get("button", "left"), click_count=2 if args.get("doubleClick") else 1)
    if opens_a_tab and args.get("button") != "right":
        await tabs.await_tab_after(page)
    return await tabs.settled()


async def _hover(session: ToolSession, args: Args) -> Output:
    element, tabs = await _reach(session, args, to_click=True), session.require_tabs()
    await tabs.elements.use(args, element.hover)
    return await tabs.settled()


async def _drag(session: ToolSession, args: Args) -> Output:
    start, end = (_end_of_a_drag(args, which) for which in ("start", "end"))
    source, tabs = await _reach(session, start, to_click=True), session.require_tabs()
    target = await tabs.elements.find(end, to_click=True)
    await tabs.elements.use(start, source.hover)
    # Libraries start a drag only after several moves, and may lay a copy of the element over the target.
    await source.drag_to(target, steps=_DRAG_STEPS, force=True)
    return await tabs.settled()


def _end_of_a_drag(args: Args, which: str) -> Args:
    given = {way.lower(): args[which + way] for way in ("Ref", "Selector") if which + way in args}
    if len(given) != 1:
        raise ToolFailed(f"give either {which}Ref or {which}Selector")
    return given


async def _type(session: ToolSession, args: Args) -> Output:
    element, tabs = await _reach(session, args), session.require_tabs()
    await tabs.elements.use(args, partial(element.fill, "" if args.get("slowly") else args["text"]))
    if args.get("slowly"):
        await element.press_sequentially(args["text"], delay=_KEY_MS)
    if args.get("submit"):
        await element.press("Enter")
    return await tabs.settled()


async def _select(session: ToolSession, args: Args) -> Output:
    element, tabs = await _reach(session, args), session.require_tabs()
    await tabs.elements.use(args, partial(element.select_option, args["values"]))
    return await tabs.settled()


async def _fill_form(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    for field in args["fields"]:
        element = await _reach(session, field)
        sort = await element.evaluate("(element) => element.localName === 'select' ? 'select' : element.type")
        if sort == "select":
            await tabs.elements.use(field, partial(element.select_option, field["value"]))
        elif sort in ("checkbox", "radio"):
            try:
                is_checked = values.boolean(field["value"])
            except ValueError:
                raise ToolFailed(f"a {sort} takes true or false, not {field['value']!r}") from None
            await tabs.elements.use(field, partial(element.set_checked, is_checked, trial=True))
            await element.set_checked(is_checked)
        else:
            await tabs.elements.use(field, partial(element.fill, field["value"]))
    return await tabs.settled()


async def _handle_dialog(session: ToolSession, args: Args) -> Output:
    seconds = _dialog_seconds(args)
    if not (dialog := await session.dialogs.wait(min(seconds, session.seconds))):
        earlier = (f"Accepted at an earlier step: {each.message}" for each in session.dialogs.accepted[-1:])
        what = f"no dialog opened within {seconds:g} s; {HANDLE_DIALOG} goes right after the step that opens one"
        raise ToolFailed(what, "".join(earlier))
    after = await session.answer_dialog(args.get("accept", True), args.get("promptText"))
    page = session.require_tabs().current
    answered = Output.of({"success": True, **facts_of(dialog), "url": page and page.url})
    return answered._replace(details=after.details, code=after.code, trouble=after.trouble, notes=after.notes)


def _dialog_seconds(args: Args) -> float:
    return float(args.get("timeout_ms") or _DIALOG_MS) / 1000


async def _press(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    page = await tabs.page()
    key = "+".join(_KEYS_BY_LOWER.get(part.lower(), part) for part in args["key"].split("+"))
    focused = page.locator(":focus:not(iframe)").last
    if len(key) == 1 and not key.isascii():
        await page.keyboard.insert_text(key)
    elif await focused.count():
        await focused.press(key)  # unlike the keyboard, it waits for the page that the key leads to
    else:
        await page.keyboard.press(key)
    return await tabs.settled()


_ANIMATE = arguments.flag("Move the visible cursor there first.")
_VALUES = Key("array", "Their values or labels.", required=True, items=arguments.text(""))
_FIELDS = Key("array", "", required=True, items=arguments.on_element(value=arguments.text("", required=True)))
TOOLS = (
    action(
        "browser_click",
        "Click an element.",
        arguments.on_element(
            button=arguments.choice("", "left", "right", "middle"),
            doubleClick=arguments.flag(""),
            animate_cursor=_ANIMATE,
        ),
        _click,
    ),
    action(
        "browser_hover",
        "Move the mouse onto an element.",
        arguments.on_element(animate_cursor=_ANIMATE),
        _hover,
        has_code=False,
    ),
    action(
        "browser_drag",
        "Drag one element onto another.",
        arguments.record(
            ("startRef", "startSelector"),
            ("endRef", "endSelector"),
            startRef=arguments.REF,
            startSelector=arguments.SELECTOR,
            endRef=arguments.REF,
            endSelector=arguments.SELECTOR,
        ),
        _drag,
    ),
    action(
        "browser_type",
        "Replace the text of a field.",
        arguments.on_element(
            text=arguments.text("", required=True),
            submit=arguments.flag("Then press Enter."),
            slowly=arguments.flag("Press each key."),
        ),
        _type,
    ),
    action("browser_select_option", "Choose options of a select.", arguments.on_element(values=_VALUES), _select),
    action(
        "browser_fill_form",
        "Fill several fields. A checkbox takes true or false, and a select an option.",
        arguments.record(fields=_FIELDS),
        _fill_form,
        has_code=False,
    ),
    action(
        "browser_press_key",
        "Press a key.",
        arguments.record(key=arguments.text("Such as Enter, a or Control+a.", required=True)),
        _press,
    ),
    Tool(
        HANDLE_DIALOG,
        "Answer the alert, confirm or prompt that the last step opened.",
        arguments.record(
            accept=arguments.flag("False dismisses it."),
            promptText=arguments.text("The answer to a prompt."),
            timeout_ms=arguments.whole("How long to wait for it."),
        ),
        _handle_dialog,
        time_limit=lambda args, usual: _dialog_seconds(args) + usual,
        has_code=True,
        gives_content=False,
    ),
)
