// Runs in the worker before the probe, and notes what its requests and pages meet. It changes no result.
const { Console } = require("node:console");
const fs = require("node:fs");
const { chromium, request } = require("@playwright/test");
const job = require("./job.json");
const { append, note } = require("./notes.cjs");

// Playwright would pass output on to its runner, which holds all of it, and would lose it in an endless loop.
for (const name of ["stdout", "stderr"]) {
  process[name].write = (chunk, ...rest) => {
    append(name, chunk);
    rest.find((each) => typeof each === "function")?.();
    return true;
  };
}
Object.assign(console, new Console({ stdout: process.stdout, stderr: process.stderr, colorMode: false }));
const log = console.log;
let logged = ""; // Node prints an object as JavaScript, not as JSON
console.log = (...values) => {
  log(...values);
  let text = "";
  try { if (typeof values.at(-1) === "object") text = JSON.stringify(values.at(-1)) ?? ""; } catch {}
  if (text !== logged) fs.writeFileSync(`${__dirname}/logged.json`, logged = text);
};

const wrapped = new WeakSet();
function around(object, name, wrapper) {
  let owner = object;
  while (!Object.hasOwn(owner, name)) owner = Object.getPrototypeOf(owner);
  const original = owner[name];
  if (wrapped.has(original)) return;
  wrapped.add(owner[name] = function (...args) {
    return wrapper.call(this, (...given) => original.apply(this, given), ...args);
  });
}

let bodies = []; // the last that were read
around(JSON, "parse", (parse, text, ...rest) => {
  try {
    return parse(text, ...rest);
  } catch (error) {
    const body = bodies.find((each) => String(each.text) === String(text));
    if (body) note("json", { url: body.url });
    throw error;
  }
});

let pages = 0;
function keepPage(url, headers, html) {
  // A wall is short but for its scripts, and may come after many good pages.
  html = html.replace(/<(script|style)\b[^]*?(<\/\1|$)/gi, (all) => all.length > 4000 ? all.slice(0, 2000) + all.slice(-2000) : all);
  fs.writeFileSync(`${__dirname}/pages/${pages++ % 200}.json`, JSON.stringify({ url, headers, html: html.length < 500_000 ? html : "" }));
}
const isHtml = (headers) => !/json|image|video|audio|pdf|zip|octet|csv|script/.test(headers["content-type"] ?? "");

function watchReading(response, urlOf) {
  for (const name of response instanceof Response ? ["text"] : ["text", "body"]) {
    around(response, name, async function (read) {
      const text = await read();
      bodies = [{ url: urlOf(this), text }, ...bodies.slice(0, 15)];
      return text;
    });
  }
  around(response, "json", function (json) {
    return json().catch((error) => {
      if (error instanceof SyntaxError) note("json", { url: urlOf(this) });
      throw error;
    });
  });
}

function watchRequests(context) {
  around(context, "fetch", async (fetch, target, ...rest) => {
    const response = await fetch(target, ...rest).catch((error) => {
      const status = rest[0]?.failOnStatusCode !== false && /^[\w.]+: ([45]\d\d) /.exec(error.message);
      if (status) note("status", { url: String(target), status: +status[1] });
      throw error;
    });
    watchReading(response, (each) => each.url());
    if (response.status() >= 400) note("status", { url: response.url(), status: response.status() });
    if (isHtml(response.headers())) keepPage(response.url(), response.headers(), String(await response.body()));
    return response;
  });
  return context;
}

// A page that is only slow must be read, or its wall would pass. One that hangs must not use up the probe's time.
const deadline = Date.now() + job.seconds * 1000;
const patience = () => Math.max(3000, Math.min(30_000, (deadline - Date.now()) / 2));
// Gives why the work was not done, or nothing.
function briefly(work, wait = patience()) {
  const late = new Promise((done) => setTimeout(done, wait, `it hung for ${Math.round(wait / 1000)} s`).unref());
  return Promise.race([work.then(() => {}, (error) => String(error?.message ?? error).split("\n")[0]), late]);
}
const reading = new Set();
async function look(page) { // a script may have drawn the wall, or the page may be only a frame around it
  keepPage(page.url(), {}, await page.content());
  if (page.frames().length === 1 || await page.evaluate(() => document.body?.innerText.trim())) return;
  for (const frame of page.mainFrame().childFrames()) keepPage(frame.url(), {}, await frame.content());
}
async function lookAgainIfItMoves(page, tries = 20) {
  try {
    await look(page);
  } catch (error) {
    if (page.isClosed()) return; // by its own script
    if (tries === 1 || !/navigat|detached/i.test(error.message)) throw error;
    await new Promise((done) => setTimeout(done, 100));
    await lookAgainIfItMoves(page, tries - 1);
  }
}
const unchecked = new WeakSet(); // one wait for a page is enough
const lastLook = (pages) => Promise.all([
  briefly(Promise.allSettled(reading)),
  ...pages.filter((page) => !unchecked.has(page)).map(async (page) => {
    const why = await briefly(lookAgainIfItMoves(page));
    if (!why) return;
    unchecked.add(page);
    note("unchecked", { url: page.url(), why });
  }),
]);

const watched = new WeakSet();
function watchContext(context) {
  if (watched.has(context)) return context;
  watched.add(context);
  watchRequests(context.request);
  around(context, "close", function (close, ...args) { return lastLook(this.pages()).then(() => close(...args)); });
  const watchPage = (page) => around(page, "close", function (close, ...args) { return lastLook([this]).then(() => close(...args)); });
  context.pages().forEach(watchPage);
  context.on("page", watchPage);
  context.on("response", (response) => {
    watchReading(response, (each) => each.url());
    let isPage = response.request().isNavigationRequest();
    try { isPage &&= !response.frame().parentFrame(); } catch {} // a new tab has no frame yet
    if (!isPage) return;
    if (response.status() >= 400) note("status", { url: response.url(), status: response.status() });
    const kept = response.body().then((body) => keepPage(response.url(), response.headers(), String(body)));
    reading.add(kept);
    kept.catch(() => {}).then(() => reading.delete(kept));
  });
  return context;
}

function launching(browserType, launch, options = {}) {
  const ours = browserType.name() === "chromium" && !options.executablePath && !options.channel;
  const args = [...job.launch.args, ...(options.args ?? [])];
  return launch(ours ? { ...job.launch, ...options, args, executablePath: job.launch.executablePath ?? undefined } : options)
    .catch((error) => {
      // Options of the probe's own, such as a window where there is no screen, are its own mistake.
      const isOwn = options.headless === false || options.args?.length || /: expected |Timeout \d{1,4}ms/.test(error.message);
      if (ours && (!isOwn || /executable doesn't exist/i.test(error.message))) note("browser");
      throw error;
    });
}

around(request, "newContext", (create, ...args) => create(...args).then(watchRequests));
around(chromium, "launch", async function (launch, options) {
  const browser = await launching(this, launch, options);
  around(browser, "newContext", (create, ...args) => create(...args).then(watchContext));
  around(browser, "newPage", (create, ...args) => create(...args).then((page) => (watchContext(page.context()), page)));
  around(browser, "close", function (close, ...args) {
    return lastLook(this.contexts().flatMap((context) => context.pages())).then(() => close(...args));
  });
  return browser;
});
around(chromium, "launchPersistentContext", function (launch, folder, options) {
  return launching(this, (all) => launch(folder, all), options).then(watchContext);
});
around(globalThis, "fetch", async (fetch, ...args) => {
  const response = await fetch(...args);
  const headers = Object.fromEntries(response.headers);
  watchReading(response, (each) => each.url);
  if (response.status >= 400) note("status", { url: response.url, status: response.status });
  if (/html/.test(headers["content-type"])) {
    const why = await briefly(response.clone().text().then((html) => keepPage(response.url, headers, html)));
    if (why) note("unchecked", { url: response.url, why });
  }
  return response;
});
