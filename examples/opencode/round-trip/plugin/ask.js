// An opencode plugin with one tool, which puts a question to the user on a page and waits for the answer.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

async function ask({ question }) {
  const path = `/questions/${randomUUID()}`;
  const page = await readFile(new URL("question.html", import.meta.url));
  let server;
  const answer = await new Promise((resolve, reject) => {
    server = createServer(async (request, response) => {
      if (request.url === path) {
        response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(page);
      } else if (request.url === `${path}/question`) {
        response.end(question);
      } else if (request.url === `${path}/answer` && request.method === "POST") {
        const given = await text(request);
        response.end(() => resolve(given));
      } else {
        response.writeHead(404).end();
      }
    }).listen(0, "127.0.0.1", () => {
      const url = `http://127.0.0.1:${server.address().port}${path}`;
      spawn(process.env.BROWSER ?? "xdg-open", [url], { stdio: "ignore" }).on("error", reject);
    });
  }).finally(() => server.close());
  return `The user answered: ${answer}`;
}

export const AskPlugin = async () => ({
  tool: {
    ask_user: {
      description: "Ask the user a question in their browser. It gives their answer.",
      args: { question: { type: "string", description: "The question." } },
      execute: ask,
    },
  },
});
