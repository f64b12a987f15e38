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
console.log = (...values) => {
  log(...values);
  try { // Node prints an object as JavaScript, not as JSON
    const text = typeof values.at(-1) === "object" && JSON.stringify(values.at(-1));
    if (text) fs.writeFileSync(`${__dirname}/logged.json`, text.length < 1e6 ? text : "");
  } catch {}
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

let bodies = []; // the last that were read as text
around(JSON, "parse", (parse, text, ...rest) => {
  try {
    return parse(text, ...rest);
  } catch (error) {
    const body = bodies.find((each) => each.text === text);
    if (body) note("json", { url: body.url });
    throw error;
  }
});

let pages = 0;
function keepPage(url, headers, html) {
  // A wall is short, and may come after many good pages.
  if (html.length < 500_000) fs.writeFileSync(`${__dirname}/pages/${pages++ % 200}.json`, JSON.stringify({ url, headers, html }));
}
const isHtml = (headers) => !/json|image|video|audio|pdf|zip|octet|csv|script/.test(headers["content-type"] ?? "");

function watchReading(response, urlOf) {
  around(response, "text", async function (text) {
    bodies = [{ url: urlOf(this), text: await text() }, ...bodies.slice(0, 7)];
    return bodies[0].text;
  });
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

const briefly = (promise) => Promise.race([promise, new Promise((done) => setTimeout(done, 3000).unref())]).catch(() => {});
const reading = new Set();
const lastLook = (pages) => briefly(Promise.allSettled([
  ...reading,
  ...pages.map(async (page) => keepPage(page.url(), {}, await page.content())), // a script may have drawn the wall
]));

const watched = new WeakSet();
function watchContext(context) {
  if (watched.has(context)) return context;
  watched.add(context);
  watchRequests(context.request);
  around(context, "close", function (close, ...args) { return lastLook(this.pages()).then(() => close(...args)); });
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

function launching(launch, options = {}) {
  const ours = !options.executablePath && !options.channel;
  const args = [...job.launch.args, ...(options.args ?? [])];
  return launch(ours ? { ...job.launch, ...options, args, executablePath: job.launch.executablePath ?? undefined } : options)
    .catch((error) => {
      // Options of the probe's own, such as a window where there is no screen, are its own mistake.
      if (ours && options.headless !== false && !options.args?.length && !/: expected /.test(error.message)) note("browser");
      throw error;
    });
}

around(request, "newContext", (create, ...args) => create(...args).then(watchRequests));
around(chromium, "launch", async (launch, options) => {
  const browser = await launching(launch, options);
  around(browser, "newContext", (create, ...args) => create(...args).then(watchContext));
  around(browser, "newPage", (create, ...args) => create(...args).then((page) => (watchContext(page.context()), page)));
  around(browser, "close", function (close, ...args) {
    return lastLook(this.contexts().flatMap((context) => context.pages())).then(() => close(...args));
  });
  return browser;
});
around(chromium, "launchPersistentContext", (launch, folder, options) =>
  launching((all) => launch(folder, all), options).then(watchContext));
around(globalThis, "fetch", async (fetch, ...args) => {
  const response = await fetch(...args);
  const headers = Object.fromEntries(response.headers);
  watchReading(response, (each) => each.url);
  if (response.status >= 400) note("status", { url: response.url, status: response.status });
  if (/html/.test(headers["content-type"])) await briefly(response.clone().text().then((html) => keepPage(response.url, headers, html)));
  return response;
});
