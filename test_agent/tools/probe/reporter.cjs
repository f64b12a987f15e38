// Playwright's reporter for a probe. It prints nothing of its own.
const { append, note } = require("./notes.cjs");

const tell = (error) => append("stderr", [error.message ?? error.value, error.snippet].filter(Boolean).join("\n") + "\n");
// Within these, an expectation may fail until it holds.
const isRetried = (step) => step.parent && (step.parent.category === "expect" || /toPass|poll/.test(step.parent.title) || isRetried(step.parent));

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
    note("test", { status: result.status });
  }
};
