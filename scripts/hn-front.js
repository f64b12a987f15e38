// The top 5 stories of the frozen front page, with the top 3 comments of each.
const base = "http://127.0.0.1:8081/hn/";
const page = new Page();

await page.goto(`${base}front.html`);
const { stories } = page.extract({
  stories: [{
    selector: "tr.athing",
    limit: 5,
    fields: {
      id: { attr: "id" },
      title: ".titleline > a",
      url: { selector: ".titleline > a", attr: "href" },
    },
  }],
});

const result = [];
for (const { id, title, url } of stories) {
  await page.goto(`${base}item-${id}.html`);
  const { comments } = page.extract({
    comments: [{ selector: "tr.comtr", limit: 3, fields: { user: ".hnuser", text: ".commtext" } }],
  });
  result.push({ rank: result.length + 1, title, url, comments });
}
return result;
