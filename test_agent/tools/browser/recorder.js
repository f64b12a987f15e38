// Tells `capture` what a person does in the page. It gets the function of selector.js.
(selectorOf) => {
  const tell = (action, element, more) => {
    const selector = element ? selectorOf(element) : undefined;
    window.__testAgentCapture({ action, selector, framed: window !== top, ...more });
  };
  const listen = (type, handle) =>
    addEventListener(type, (event) => handle(event.composedPath()[0], event), true);
  const UNTYPED = "[type=button], [type=submit], [type=reset], [type=image], [type=checkbox], [type=radio], [type=file]";
  const takesText = (element) => element.isContentEditable || element.matches?.(`textarea, input:not(${UNTYPED})`);
  const passwords = new WeakSet(); // a "show" button changes the type

  listen("input", (element, event) => {
    if (element.matches("select")) {
      tell("select", element, { values: [...element.selectedOptions].map((option) => option.label) });
    } else if (element.matches("[type=file]")) {
      tell("upload", element);
    } else if (event.isTrusted && takesText(element)) {
      if (element.type === "password" || /password/.test(element.autocomplete ?? "")) passwords.add(element);
      const text = element.isContentEditable ? element.innerText : element.value;
      tell("type", element, { text, secret: passwords.has(element), name: element.name || element.id || "" });
    }
  });
  listen("focusin", (element) => element.type === "password" && passwords.add(element));
  let label = null; // a click on it is followed by one on its control
  let entered = false; // Enter in a field clicks the form's button
  listen("click", (target, event) => {
    const element = target.closest?.("a, button, label, summary, input, select, textarea, [role], [onclick]") ?? target;
    const follows = label?.control === element || (event.detail === 0 && entered);
    label = element.localName === "label" ? element : null;
    if (!event.isTrusted || follows || takesText(element) || element.matches("select, option, [type=file], html, body")) return;
    const own = element.matches("[role]:is(main, nav, form, section, div, table, ul):not([role=button], [role=link], [role=tab], [role=option], [role=menuitem])");
    tell(event.detail === 2 ? "double" : "click", own ? target : element);
  });
  listen("keydown", (element, event) => {
    if (!event.isTrusted || event.isComposing) return;
    entered = event.key === "Enter" && element.localName === "input" && takesText(element);
    if (entered) {
      tell("enter", element);
    } else if (event.key === "Escape") {
      tell("key", null, { key: event.key });
    }
  });
}
