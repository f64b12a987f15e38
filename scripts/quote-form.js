// Fill in a form that JavaScript renders, and read the quote that it works out.
const page = new Page();
await page.goto("http://127.0.0.1:8081/form/");
page.waitForSelector("#quote-form");

page.fill("#harbour", "Skjervøy");
page.selectOption("#product", "Petrel");
page.fill("#quantity", "3");
page.setChecked("#fitting");
page.click("#send");

page.waitForSelector("#quote");
const quote = page.extract({ harbour: "#quote .harbour", order: "#quote .order", total: "#quote .total" });
return { ...quote, total: Number(quote.total) };
