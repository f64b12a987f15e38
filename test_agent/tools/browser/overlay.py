"""The scripts that draw a cursor and a highlight over a page."""

# A closed shadow root keeps what we draw from selectors and snapshots, and a popover puts it above any dialog.
_LAYER = """() => {
  const host = document.documentElement.appendChild(document.createElement("test-agent-layer"));
  host.style.cssText = "all: initial; position: fixed; left: 0; top: 0; pointer-events: none";
  host.popover = "manual";
  host.showPopover();
  const root = host.attachShadow({ mode: "closed" });
  const add = (style, parent = root) => {
    const part = parent.appendChild(document.createElement("div"));
    part.style.cssText = style;
    return part;
  };
  return { host, add };
}"""


CURSOR = f"""if (window === top && !window.__testAgentCursor) {{
  window.__testAgentCursor = true;
  let layer;
  addEventListener("mousemove", (event) => {{
    if (!layer?.host.isConnected) {{
      layer = ({_LAYER})();
      const outline = layer.add(`filter: ${{"drop-shadow(0 0 1px #fff) ".repeat(3)}} drop-shadow(0 1px 2px #0008)`);
      const arrow = "polygon(0 0, 100% 62%, 58% 65%, 80% 95%, 62% 100%, 42% 70%, 0 88%)";
      layer.add(`width: 19px; height: 28px; background: #111; clip-path: ${{arrow}}`, outline);
    }}
    layer.host.style.translate = `${{event.clientX}}px ${{event.clientY}}px`;
  }}, true);
}}"""


HIGHLIGHT = f"""(element, {{ label, color, duration }}) => {{
  window.__testAgentHighlight?.remove();
  const {{ host, add }} = ({_LAYER})();
  const frame = add("position: fixed; box-sizing: border-box; border: 3px solid; border-radius: 6px");
  frame.style.color = CSS.supports("color", color) ? color : "#e5484d";
  const tag = add("position: absolute; left: -3px; padding: 3px 9px; border-radius: 5px; white-space: nowrap", frame);
  Object.assign(tag.style, {{ background: frame.style.color, color: "#fff", font: "600 15px system-ui, sans-serif" }});
  tag.textContent = label;
  tag.hidden = !label;
  const follow = () => {{
    if (!element.isConnected) host.remove();
    if (!host.isConnected) return;
    const {{ x, y, width, height }} = element.getBoundingClientRect();
    const box = {{ left: x - 6, top: y - 6, width: width + 12, height: height + 12 }};
    for (const side in box) frame.style[side] = box[side] + "px";
    tag.style.top = y < 44 ? "calc(100% + 7px)" : "-33px";
    tag.style.translate = Math.min(0, innerWidth - x - tag.offsetWidth) + "px";
    requestAnimationFrame(follow);
  }};
  follow();
  window.__testAgentHighlight = host;
  if (duration) setTimeout(() => host.remove(), duration);
}}"""
