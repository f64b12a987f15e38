// What the runner and the worker write down, at once and straight to files: either may be killed.
const fs = require("node:fs");
const job = require("./job.json");

const files = {};
function append(name, data) {
  files[name] ??= fs.openSync(`${__dirname}/${name}`, "a");
  fs.writeFileSync(files[name], data);
  if (fs.fstatSync(files[name]).size > job.mostBytes) {
    fs.writeFileSync(`${__dirname}/flooded`, "");
    process.kill(0, "SIGKILL"); // the probe's own process group
  }
}

const seen = {};
function note(sort, facts = {}) {
  if ((seen[sort] = (seen[sort] ?? 0) + 1) <= 50) append("notes.jsonl", JSON.stringify({ sort, ...facts }) + "\n");
}

module.exports = { append, note };
