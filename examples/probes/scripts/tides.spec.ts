// Class A: ask the site's API, with no browser.
import { test } from "@playwright/test";

test("tides from the API", async ({ request }) => {
  const response = await request.get("http://127.0.0.1:8081/api/tides.json");
  const { tides } = await response.json();
  console.log(JSON.stringify({ tides }));
});
