const page = new Page();
await page.goto("https://news.ycombinator.com/");
const { stories } = page.extract({
  stories: [{ selector: "tr.athing", limit: 5, fields: { id: { attr: "id" }, title: ".titleline > a" } }],
});

const result = [];
for (const { id, title } of stories) {
  await page.goto(`https://news.ycombinator.com/item?id=${id}`);
  const { comments } = page.extract({
    comments: [{ selector: "tr.comtr", fields: { user: ".hnuser", text: ".commtext" } }],
  });
  result.push({ title, comments: comments.filter(({ user, text }) => user && text).slice(0, 3) });
}
return result;
