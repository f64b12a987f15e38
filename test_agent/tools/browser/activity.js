// Runs before each page's own scripts, and lets settling.py ask what the page is still about to do.
(() => {
  const KEY = Symbol.for("test-agent.activity");
  if (window[KEY]) return;
  const { setTimeout: later, clearTimeout: cancel, requestAnimationFrame: nextFrame, MutationObserver } = window;
  const now = Date.now;
  const timers = new Map(); // by id, those that have yet to fire
  const firings = new Map(); // by delay and code, the last three
  const recurring = new Set();

  const schedule = (work, delay, ...args) => {
    if (typeof work !== "function") return later(work, delay, ...args);
    const timer = { name: `${delay} ${Function.prototype.toString.call(work)}`, set: now(), delay: +delay || 0 };
    const id = later(() => {
      timers.delete(id);
      if (firings.size > 1000) firings.clear();
      firings.set(timer.name, [now(), ...(firings.get(timer.name) ?? [])].slice(0, 3));
      work.apply(window, args);
    }, delay);
    timers.set(id, timer);
    return id;
  };
  const forget = (id) => (timers.delete(id), cancel(id));
  window.setTimeout = new Proxy(later, { apply: (_, __, args) => schedule(...args) });
  for (const name of ["clearTimeout", "clearInterval"])
    window[name] = new Proxy(window[name], { apply: (_, __, [id]) => forget(id) });

  // The browser tells of a navigation only a moment after the page has asked for it.
  window.navigation?.addEventListener("navigate", (event) => {
    if (!event.destination.sameDocument) schedule(() => {}, 200);
  });

  const isBusy = (since, within) => {
    for (const [name, times] of firings) if (times[2] >= since) recurring.add(name);
    const timed = [...timers.values()].some((it) => it.set >= since && it.delay < within && !recurring.has(it.name));
    const animated = document
      .getAnimations()
      .some((it) => it.playState === "running" && it.effect?.getComputedTiming().endTime < within);
    return timed || animated || Array.from({ length: window.length }, (_, at) => window[at]).some((frame) => {
      try {
        return frame[KEY].isBusy(since, within);
      } catch {
        return false; // it has another origin
      }
    });
  };

  // Resolves after a frame in which the document has not changed. Some never stop changing.
  const rendered = async () => {
    let changed = true;
    const observer = new MutationObserver(() => (changed = true));
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    for (const end = now() + 300; changed && now() < end; ) {
      changed = false;
      await new Promise((resolve) => (nextFrame(() => later(resolve)), later(resolve, 100)));
    }
    observer.disconnect();
  };
  Object.defineProperty(window, KEY, { value: { isBusy, rendered } });
})();
