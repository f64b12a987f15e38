// Class B: read the same data off the page, once its script has drawn it.
import { expect, test } from "@playwright/test";

test("tides from the page", async ({ page }) => {
  await page.goto("http://127.0.0.1:8081/tides.html");
  const rows = page.locator("tbody tr");
  await expect(rows.first()).toBeVisible();
  const tides = await rows.evaluateAll((all: HTMLTableRowElement[]) =>
    all.map(({ cells }) => ({ time: cells[0].textContent, metres: Number(cells[1].textContent) })),
  );
  console.log(JSON.stringify({ tides }));
});
