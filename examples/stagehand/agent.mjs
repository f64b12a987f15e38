// An ordinary Stagehand script. OpenAI's SDK finds the address and the key in its usual variables.
import { Stagehand } from "@browserbasehq/stagehand";

const [model, task] = process.argv.slice(2);
const stagehand = new Stagehand({
  env: "LOCAL",
  model: `openai/${model}`,
  verbose: 0,
  localBrowserLaunchOptions: { headless: true, args: process.getuid() === 0 ? ["--no-sandbox"] : [] },
});
await stagehand.init();
try {
  const [page] = stagehand.context.pages();
  await page.goto(task.match(/https?:[^\s,]+/)[0], { waitUntil: "networkidle" });
  await stagehand.act(`Click the link that this task names: ${task}`);
  await page.waitForLoadState("networkidle");
  console.log((await stagehand.extract(task)).extraction);
} finally {
  await stagehand.close();
}
