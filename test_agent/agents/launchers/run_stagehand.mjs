// Gives one task to Stagehand's agent, with its defaults. The package is found from the suite's folder.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const PACKAGE = "@browserbasehq/stagehand";
const NAMES = { gemini: "google", anthropic: "anthropic" };

async function main(options, task) {
  const { Stagehand } = createRequire(`${options.suite}/`)(PACKAGE);
  const stagehand = new Stagehand({
    env: "LOCAL",
    verbose: 0,
    disablePino: true,
    logger: ({ message }) => console.error(message), // its standard output is for the answer
    model: {
      modelName: `${NAMES[options.provider] ?? "openai"}/${options.model}`,
      apiKey: process.env.TEST_AGENT_KEY,
      baseURL: options.base_url,
      ...(options.provider in NAMES || options.provider === "openai" ? {} : { openaiEndpointFormat: "chat" }),
    },
    localBrowserLaunchOptions: {
      executablePath: options.chromium,
      args: options.flags,
      viewport: options.viewport,
      headless: true,
      connectTimeoutMs: 60_000,
    },
  });
  await stagehand.init();
  try {
    const result = await stagehand.agent({ mode: "dom" }).execute({ instruction: task, maxSteps: options.max_steps });
    const { totalPromptTokens: input, totalCompletionTokens: output } = await stagehand.metrics;
    console.error(`$usage input=${input} cached=0 cache_creation=0 output=${output}`);
    console.log(result.message);
  } finally {
    await stagehand.close();
  }
}

if (process.argv[2] === "--version") {
  try {
    console.log(createRequire(`${process.argv[3]}/`)(`${PACKAGE}/package.json`).version);
  } catch (error) {
    console.error(error.message.split("\n")[0]);
    process.exit(1);
  }
} else {
  await main(JSON.parse(process.argv[2]), readFileSync(0, "utf8"));
}
