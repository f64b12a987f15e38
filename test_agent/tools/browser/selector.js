// Gives a selector for an element that is likely to find it again after a release, or on another database.
(element) => {
  const quoted = (text) => `"${text.replace(/[\\"]/g, "\\$&").replace(/\n/g, "\\a ")}"`;
  const generated = (text) => /\d{3,}|[0-9a-f]{8}|^:|«|^(ember|react|radix|mui|headlessui|ng|v)[-_:]?\w*\d/i.test(text);
  const visible = (each) => each.checkVisibility({ visibilityProperty: true });
  const matches = (css) => [...element.getRootNode().querySelectorAll(css)].filter(visible);
  const only = (found, wanted) => found.length === 1 && found[0] === wanted;
  const words = (each) => each.textContent.replace(/\s+/g, " ").trim();

  const byAttribute = (each, names) => {
    for (const name of names) {
      const value = each.getAttribute(name);
      if (!value || (!name.startsWith("data-") && generated(value))) continue;
      const plain = name === "id" && /^[A-Za-z][\w-]*$/.test(value);
      const css = plain ? `#${value}` : `${CSS.escape(each.localName)}[${name}=${quoted(value)}]`;
      if (only(matches(css), each)) return css;
      const choice = `${css}[value=${quoted(each.getAttribute("value") ?? "")}]`;
      if (name === "name" && only(matches(choice), each)) return choice;
    }
  };
  const MARKS = ["data-testid", "data-test", "data-cy", "id", "name", "aria-label"];
  const byText = (scope) => {
    const text = words(element);
    if (!text || text.length > 80 || element.matches("select, textarea, [contenteditable]")) return;
    const css = `${scope}${CSS.escape(element.localName)}`;
    // :text-is wants the text in the element itself, and :has-text takes any part of it, in any letter case.
    if (!element.children.length && only(matches(css).filter((each) => words(each) === text), element))
      return `${css}:text-is(${quoted(text)})`;
    if (only(matches(css).filter((each) => words(each).toLowerCase().includes(text.toLowerCase())), element))
      return `${css}:has-text(${quoted(text)})`;
  };

  const buttons = element.matches("input[type=submit], input[type=button]") ? ["value"] : [];
  const own = byAttribute(element, [...MARKS, "placeholder", ...buttons]) ?? byText("");
  if (own) return own;
  let path = "";
  for (let each = element; ; each = each.parentElement) {
    const parent = each.parentElement;
    if (!parent) return CSS.escape(each.localName) + path;
    const twins = [...parent.children].filter((child) => child.localName === each.localName);
    path = ` > ${CSS.escape(each.localName)}${twins.length > 1 ? `:nth-of-type(${twins.indexOf(each) + 1})` : ""}${path}`;
    const anchor = byAttribute(parent, MARKS);
    if (anchor) return byText(`${anchor} `) ?? byAttribute(element, ["href", "title", "alt", "type"]) ?? anchor + path;
  }
}
