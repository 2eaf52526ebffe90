// One post, in its thread, with its versions, its counts over time and the evidence for it.

const COUNTS = ["likes", "retweets", "replies", "quotes", "bookmarks", "views"];
const DEEPEST_INDENT = 4;

function drawThread(body, { post, above, below, more_above: moreAbove, more_below: moreBelow }, section) {
  const item = (className, card) => element(`li.${className}`, {}, postCard(card, { showsParent: false }));
  const reply = (card) => {
    const made = item("reply", card);
    made.style.setProperty("--depth", Math.min(card.depth, DEEPEST_INDENT));
    return made;
  };
  const showsParent = !above.length || Boolean(above.at(-1).absent); // the reply may still name its author
  const own = element("li.subject", { ariaCurrent: "true" }, postCard(post, { showsParent }));
  const more = (count) => count && element("li", {}, note(`${plural(count, "more post")} in the CSV.`));
  const items = [
    more(moreAbove),
    ...above.map((card) => item("earlier", card)),
    own,
    ...below.map(reply),
    more(moreBelow),
  ];
  body.append(element("ol.posts.thread", {}, ...items));
  if (!above.length && !below.length) section.querySelector("h2").textContent = "Post";
  if (post.absent) return section.querySelector(".download").remove();
  document.title = document.title.replace(state.view.id, () => `${handle(post)}, ${dateAndTime(post.created_at)}`);
  if (!history.state && own.getBoundingClientRect().top > innerHeight * 0.7) own.scrollIntoView({ block: "center" });
}

function drawVersions(body, versions, section) {
  section.hidden = versions.length < 2;
  if (!section.hidden) body.append(postList(versions));
}

function drawQuotes(body, { posts, total }, section) {
  section.hidden = !total;
  sayShown(section, posts.length, total);
  body.append(postList(posts.map((post) => ({ ...post, quoted: null }))));
}

function drawRetweets(body, { posts, total }, section) {
  section.hidden = !total;
  sayShown(section, posts.length, total);
  const item = (post) => element("li.meta", {}, accountLink(post), timeLink(post));
  body.append(element("ol.retweeters", {}, ...posts.map(item)));
}

function countChart(body, timed) {
  const series = [["likes", "own"], ["retweets", "retweets"]].map(([name, shade]) => ({
    label: capital(name),
    colour: shade,
    data: timed.map((seen) => ({ x: Date.parse(seen.seen_at), y: seen[name] })),
    borderColor: colour(shade),
    backgroundColor: colour(shade),
  }));
  const ticks = { callback: dateAndTime, maxRotation: 0, align: "inner" };
  const afterBuildTicks = (axis) => (axis.ticks = [{ value: axis.min }, { value: axis.max }]);
  body.append(legend(series));
  chart(body, "Likes and retweets over time", {
    type: "line",
    data: { datasets: series },
    options: {
      borderWidth: 2,
      pointRadius: timed.length > 40 ? 0 : 2,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { type: "linear", bounds: "data", grid: { display: false }, ticks, afterBuildTicks },
        y: countAxis(),
      },
      plugins: { tooltip: { callbacks: { title: ([point]) => dateAndTime(point.parsed.x) } } },
    },
  });
}

function drawCounts(body, { history: seen, observations }, section) {
  const { post } = state.data.thread;
  if (post.kind === "retweet") {
    const original = link("a", post.retweeted && postAddress(post.retweeted.id), "the original");
    return body.append(note("A retweet has no counts of its own. Those shown belong to ", original, "."));
  }
  if (!seen.length) return body.append(note("No source gives its counts."));
  if (seen.length < observations) sayShown(section, seen.length, observations);
  const timed = seen.filter((each) => each.seen_at);
  if (new Set(timed.map((each) => each.seen_at)).size > 1) countChart(body, timed);
  const known = COUNTS.filter((name) => seen.some((each) => each[name] != null));
  const cells = (each) => [dateAndTime(each.seen_at), ...known.map((name) => number(each[name]))];
  const rows = new Map(seen.map(cells).map((row) => [row.join(), row])); // copies that agree are shown once
  const counts = table(["Seen", ...known.map(capital)], [...rows.values()]);
  body.append(element("div.scroll", { tabIndex: 0, role: "region", ariaLabel: "Counts" }, counts));
}

// A takeout keeps the whole text of a long post in another file, as a note.
function longTextSource({ source, sha256, record }) {
  const facts = [["File", element("bdi", {}, source)], ["Its SHA-256", element("code", {}, sha256)]];
  const summary = element("summary", {}, "The note that has its whole text");
  return element("details", {}, summary, definitions("facts", facts), element("pre", { tabIndex: 0 }, record));
}

function drawCopies(body, { copies, has_more: hasMore, long_text: longText }) {
  const { post } = state.data.thread;
  const inArchive = new URL(`${state.root}post/${encodeURIComponent(post.id)}`, location.href).href;
  const addresses = [
    ["Id", post.id],
    ["Published at", post.url && outsideLink("url", post.url, post.url)],
    ["This page", link("a.url", inArchive, inArchive)],
    ["Times are in", state.view.tz],
  ];
  const facts = (copy) => [
    ["File", element("bdi", {}, `${copy.source}, line ${copy.line}${copy.embedded ? ", inside another post" : ""}`)],
    ["Its SHA-256", copy.sha256 && element("code", {}, copy.sha256)],
    ["Captured", copy.captured_at && dateAndTime(copy.captured_at)],
    ["Imported", dateAndTime(copy.imported_at)],
  ];
  const [first, ...others] = copies.map((copy) => definitions("facts", facts(copy)));
  body.append(definitions("facts", addresses), first ?? "", longText ? longTextSource(longText) : "");
  if (!others.length) return;
  const summary = element("summary", {}, hasMore ? "More copies" : plural(others.length, "more copy", "more copies"));
  const command = element("code", {}, `archive show ${post.id} --sources`);
  body.append(element("details", {}, summary, ...others, hasMore && note("All are listed by ", command, ".")));
}

function drawRaw(body, { json }, section) {
  section.querySelector(".head").append(link("a.download", dataAddress("record"), "The record, as stored"));
  body.append(json ? element("pre", { tabIndex: 0 }, json) : note("It was seen only inside another post's record."));
}

start(async () => {
  await show("thread", drawThread);
  const isHeld = state.data.thread && !state.data.thread.post.absent;
  const ofHeldPost = { versions: drawVersions, counts: drawCounts, copies: drawCopies, raw: drawRaw };
  for (const name of Object.keys(ofHeldPost)) find(`#${name}`).hidden = !isHeld;
  const panels = { quotes: drawQuotes, retweets: drawRetweets, ...(isHeld ? ofHeldPost : {}) };
  await Promise.all(Object.entries(panels).map(([name, draw]) => show(name, draw)));
});
