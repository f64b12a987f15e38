// Sends Node's own fetch through the run's proxy, which it would ignore, so that it sees frozen sites too.
const { request } = require("@playwright/test");
const job = require("./job.json");

const direct = job.proxy.bypass.split(",");
const plainFetch = globalThis.fetch;

async function send(asked) {
  const context = await request.newContext({ proxy: job.proxy, ignoreHTTPSErrors: job.ownProxy, timeout: 0 });
  try {
    const got = await context.fetch(asked.url, {
      method: asked.method,
      headers: Object.fromEntries(asked.headers),
      data: asked.body ? Buffer.from(await asked.arrayBuffer()) : undefined,
      maxRedirects: asked.redirect === "follow" ? 20 : 0,
    });
    if (asked.redirect === "error" && [301, 302, 303, 307, 308].includes(got.status())) throw new Error("unexpected redirect");
    const response = new Response([204, 205, 304].includes(got.status()) ? null : await got.body(), {
      status: got.status(),
      statusText: got.statusText(),
      headers: got.headersArray().map(({ name, value }) => [name, value]),
    });
    return Object.defineProperties(response, {
      url: { value: got.url() },
      redirected: { value: got.url().split("#")[0] !== asked.url.split("#")[0] },
    });
  } catch (cause) {
    throw new TypeError("fetch failed", { cause });
  } finally {
    await context.dispose();
  }
}

globalThis.fetch = async (target, options) => {
  const url = new URL(target?.url ?? target);
  const port = url.port || (url.protocol === "https:" ? 443 : 80);
  const isDirect = direct.includes(url.hostname) || direct.includes(`${url.hostname}:${port}`);
  if (isDirect || !/^https?:$/.test(url.protocol)) return plainFetch(target, options);
  const asked = new Request(target, options);
  asked.signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    asked.signal.addEventListener("abort", () => reject(asked.signal.reason));
    send(asked).then(resolve, reject);
  });
};
