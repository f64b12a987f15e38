// Its result must equal golden/example.json. After a change that you intend, run `test-agent update-golden`.
const page = new Page();
await page.goto("http://127.0.0.1:8081/example.html");
return page.extract({ ferries: [{ selector: ".ferry", fields: { to: ".to", time: ".time" } }] });
