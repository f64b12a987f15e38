// Playwright's configuration for one probe. Its runner and its worker both load this.
const job = require("./job.json");

if (process.env.TEST_WORKER_INDEX !== undefined) {
  if (job.proxy) require("./proxied.cjs");
  require("./watch.cjs");
}

module.exports = {
  testDir: job.folder,
  testMatch: new RegExp(`^${job.file.replace(/[^\w/]/g, "\\$&")}$`),
  respectGitIgnore: false,
  outputDir: `${__dirname}/output`,
  reporter: [[`${__dirname}/reporter.cjs`]],
  timeout: job.seconds * 1000,
  workers: 1,
  forbidOnly: true,
  use: { baseURL: job.baseURL ?? undefined, proxy: job.proxy ?? undefined, ignoreHTTPSErrors: job.ownProxy },
};
