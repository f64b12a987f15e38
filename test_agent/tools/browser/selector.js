// Gives a selector for an element that is likely to find it again after a release, or on another database.
(element) => {
  const quoted = (text) => `"${text.replace(/[\\"]/g, "\\$&").replace(/\n/g, "\\a ")}"`;
  const generated = (text) => /\d{3,}|[0-9a-f]{8}|^:|«|^(ember|react|radix|mui|headlessui|ng|v)[-_:]?\w*\d/i.test(text);
  const numbered = (text) => generated(text) || /(^|[-_/#=: ])\d+($|[-_/& ])/.test(text); // such as row-7
  const visible = (each) => each.checkVisibility({ visibilityProperty: true });
  const matches = (css, root = element.getRootNode()) => [...root.querySelectorAll(css)].filter(visible);
  const only = (found, wanted) => found.length === 1 && found[0] === wanted;
  const words = (each) => each.textContent.replace(/\s+/g, " ").trim();
  const has = (each, text) => words(each).toLowerCase().includes(text.toLowerCase()); // as :has-text does
  const tag = (each) => CSS.escape(each.localName);

  // `find` gives what some CSS matches where the selector will look.
  const byAttribute = (each, names, find = matches, varies = numbered) => {
    for (const name of names) {
      const value = each.getAttribute(name);
      if (!value || varies(value)) continue;
      const plain = name === "id" && /^[A-Za-z][\w-]*$/.test(value);
      const css = plain ? `#${value}` : `${tag(each)}[${name}=${quoted(value)}]`;
      if (only(find(css), each)) return css;
      const choice = `${css}[value=${quoted(each.getAttribute("value") ?? "")}]`;
      if (name === "name" && only(find(choice), each)) return choice;
    }
  };
  const byText = (find = matches) => {
    const text = words(element), css = tag(element);
    if (!text || text.length > 80 || element.matches("select, textarea, [contenteditable]")) return;
    // :text-is wants the text in the element itself.
    if (!element.children.length && only(find(css).filter((each) => words(each) === text), element))
      return `${css}:text-is(${quoted(text)})`;
    if (only(find(css).filter((each) => has(each, text)), element)) return `${css}:has-text(${quoted(text)})`;
  };
  const MARKS = ["data-testid", "data-test", "data-cy", "id", "name", "aria-label"];
  const LABELS = [...MARKS, "placeholder", ...(element.matches("input[type=submit], input[type=button]") ? ["value"] : [])];
  const described = (find) =>
    byAttribute(element, LABELS, find) ?? byText(find) ?? byAttribute(element, ["title", "alt"], find);

  // A row's Delete button may be the only one today. Its row is named by the first words that no other row has.
  const isRow = (each) =>
    each.matches("tr, li, [role=row], [role=listitem]") ||
    [...each.attributes].some(({ name, value }) => /^(id|data-(\w+-)?(\w*id|key|test|cy))$/.test(name) && numbered(value));
  const byRow = (row) => {
    const sort = [...row.classList].find((name) => !/\d|active|selected|hover|odd|even/.test(name));
    const css = tag(row) + (sort && !row.matches("tr, li") ? `.${CSS.escape(sort)}` : "");
    const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode()); ) {
      const text = words(node);
      if (!/\p{L}{2}/u.test(text) || /\d/.test(text) || text.length > 80 || !visible(node.parentElement)) continue;
      if (element.contains(node) && row !== element) return;
      const rows = matches(css).filter((each) => has(each, text)), scope = `${css}:has-text(${quoted(text)})`;
      if (!only(rows, row) || node.parentElement.closest("button, select")) continue;
      const find = (inner) => matches(inner, row);
      const inner = row === element ? "" : (described(find) ?? (only(find(tag(element)), element) ? tag(element) : null));
      return inner === null ? undefined : `${scope} ${inner}`.trim();
    }
  };
  let row = element.parentElement;
  while (row && !isRow(row)) row = row.parentElement;

  // A row's whole text may have a count or a time in it.
  const asRow = isRow(element) && element.children.length ? (byAttribute(element, MARKS) ?? byRow(element)) : null;
  const own = byAttribute(element, ["id"]) ?? asRow ?? (row && byRow(row)) ?? described(matches);
  if (own) return own;
  const varies = row ? numbered : generated; // outside a row, a small number is likelier a part of the design
  const marked = byAttribute(element, LABELS, matches, varies);
  if (marked) return marked;
  let path = "";
  for (let each = element; ; each = each.parentElement) {
    const parent = each.parentElement;
    if (!parent) return tag(each) + path;
    const twins = [...parent.children].filter((child) => child.localName === each.localName);
    path = ` > ${tag(each)}${twins.length > 1 ? `:nth-of-type(${twins.indexOf(each) + 1})` : ""}${path}`;
    const anchor = byAttribute(parent, MARKS);
    if (!anchor) continue;
    const text = byText((css) => matches(css, parent));
    return text ? `${anchor} ${text}` : (byAttribute(element, ["href", "type"]) ?? anchor + path);
  }
}
