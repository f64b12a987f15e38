// Playwright's reporter for a probe. It prints nothing of its own.
const job = require("./job.json");
const { append, note } = require("./notes.cjs");

// Playwright would point at the watcher, through which the probe's calls pass.
const place = (error) => error.location?.file.endsWith("/watch.cjs")
  ? error.stack?.split("\n").find((line) => /^\s+at /.test(line) && line.includes(job.folder))
  : error.snippet;
const tell = (error) => append("stderr", [error.message ?? error.value, place(error)].filter(Boolean).join("\n") + "\n");
// Within these, an expectation may fail until it holds.
const isRetried = (step) => step.parent && (step.parent.category === "expect" || /^[Ee]xpect( "|\.)(poll|toPass)/.test(step.parent.title) || isRetried(step.parent));

module.exports = class {
  constructor() { note("loaded"); }
  printsToStdio() { return true; }
  onTestBegin() { note("began"); }
  onStdOut(chunk) { append("stdout", chunk); }
  onStdErr(chunk) { append("stderr", chunk); }
  onError(error) { tell(error); }
  onStepEnd(test, result, step) {
    if (step.category === "expect" && step.error && !isRetried(step)) note("expectation", { what: step.title });
  }
  onTestEnd(test, result) {
    result.errors.forEach(tell);
    if (result.errors.some((error) => /^(Error: )?\W*(\[\d+m)*expect\b/.test(error.message ?? ""))) note("expectation", { what: "expect()" });
    const limit = job.seconds * 1000; // which the code may have lifted or lowered
    const late = (test.timeout || Infinity) > limit && result.duration > limit;
    note("test", { status: late ? "timedOut" : result.status, seconds: Math.min(test.timeout || limit, limit) / 1000 });
  }
};
