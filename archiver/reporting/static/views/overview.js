// The overview: totals, charts and rankings of the matching posts. A report is this page with all of its data.

const SENTIMENTS = ["positive", "neutral", "negative", "unscored"];
const NEED_TEXT_WORK = ["sentiment", "sentiment-over-time", "words"];

function drawTotals(_, [row]) {
  for (const cell of document.querySelectorAll("[data-total]")) {
    const name = cell.dataset.total;
    const isKind = name !== "posts" && name !== "authors" && row.posts > 0;
    cell.replaceChildren(number(row[name]), isKind ? element("small", {}, percent(row[name] / row.posts)) : "");
  }
  const days = new Set([row.first, row.last].filter(Boolean).map((when) => date(when, DAY)));
  if (days.size) find("#coverage").prepend(`${[...days].join(" – ")}. `);
  if (row.text_cut) find("#coverage").append(` The text of ${plural(row.text_cut, "post")} is cut short.`);
}

function drawCoverage(coverage) {
  const { posts, deleted_left_out: deleted, tz, remarks } = coverage;
  const written = state.written_at ? ` Written on ${dateAndTime(state.written_at)}.` : "";
  find("[data-total=posts]").textContent = number(posts);
  find("#coverage").textContent =
    `Covers ${plural(posts, "post")}; ${number(deleted)} deleted left out; times are in ${tz}.${written} `;
  find("#coverage").append(embeddedLink(coverage));
  warn(remarks);
}

function drawSentiment(body, rows) {
  const scored = rows.filter((row) => row.share != null);
  if (!scored.length) return body.append(blank("None of these posts has English text, so none is scored."));
  const pie = body.appendChild(element("div.pie"));
  chart(pie, "Shares of each sentiment", {
    type: "pie",
    data: {
      labels: scored.map((row) => capital(row.sentiment)),
      datasets: [{ data: scored.map((row) => row.posts), backgroundColor: scored.map((row) => colour(row.sentiment)) }],
    },
    options: { borderWidth: scored.length > 1 ? 1.5 : 0 },
  });
  const cells = (row) => [
    [swatch(row.sentiment), capital(row.sentiment)],
    number(row.posts),
    row.share == null ? "" : percent(row.share, 1),
  ];
  pie.append(table(null, rows.map(cells)));
}

function drawSentimentOverTime(body, rows) {
  const dated = datedRows(rows);
  if (!dated.length) return body.append(blank(UNDATED));
  // The query leaves out periods without posts, which the volume has.
  const periods = inOrder([...datedRows(state.data.volume ?? []), ...dated].map((row) => row.period));
  const posts = new Map(dated.map((row) => [row.period + row.sentiment, row.posts]));
  const series = SENTIMENTS.map((name) => ({
    label: capital(name),
    colour: name,
    data: periods.map((period) => posts.get(period + name) ?? 0),
  }));
  overTime(body, "Posts of each sentiment", periods, series);
  noteUndated(body, rows);
}

// `read` gives a row's label, its count, and the search term that a click adds.
function rankingOf(nothing, read) {
  const entry = (row) => {
    const [label, count, term] = read(row);
    return { label, count, href: narrowed(term), title: row.author_name, retweets: row.retweets };
  };
  return (body, rows, section) => {
    sayRanked(section, rows.length);
    body.append(rows.length ? ranking(rows.map(entry)) : blank(nothing));
  };
}

function drawTopPosts(body, posts, section) {
  sayRanked(section, posts.length);
  body.append(posts.length ? postList(posts) : blank("These posts are all retweets of posts that are not held."));
}

function drawNewestPosts(body, posts, section) {
  sayShown(section, posts.length, state.data.coverage.posts);
  body.append(postList(posts));
  if (state.server) body.append(element("nav.pages", {}, link("a.button", address("posts"), "Read them all")));
}

const DRAW = {
  overview: drawTotals,
  volume: drawVolume,
  sentiment: drawSentiment,
  "sentiment-over-time": drawSentimentOverTime,
  words: rankingOf("These posts have no words to count.", (row) => [row.word, row.count, wordTerm(row.word)]),
  hashtags: rankingOf("There are no hashtags here.", (row) => [`#${row.hashtag}`, row.posts, hashtagTerm(row.hashtag)]),
  authors: rankingOf("No source names these posts' authors.", (row) => [handle(row), row.posts, authorTerm(row)]),
  "top-posts": drawTopPosts,
  posts: drawNewestPosts,
};

async function inTurn(...names) {
  for (const name of names) await show(name, DRAW[name]);
}

// The first view of an archive scores its posts and finds their words, which can take minutes.
async function followProgress() {
  const waiting = () => NEED_TEXT_WORK.map((name) => find(`#${name}[aria-busy=true] .body`)).filter(Boolean);
  while (waiting().length) {
    await pause(500);
    const { activity, done, total } = waiting().length ? await ask(`${state.root}api/progress`).catch(() => ({})) : {};
    for (const body of total ? waiting() : []) {
      const text = element("p", {}, `${activity}: ${number(done)} of ${plural(total, "post")}. This is done once.`);
      body.replaceChildren(text, element("progress", { max: total, value: done }));
    }
  }
}

// The overview counts collected posts. The list of posts also has those that were seen only inside others.
function embeddedLink({ embedded_left_out: embedded }) {
  const text = `It leaves out ${plural(embedded, "post")} seen only inside others.`;
  return embedded ? link("a", address("posts"), text) : "";
}

start(async () => {
  document.querySelectorAll("section").forEach((section) => (section.ariaBusy = "true"));
  find("main").classList.toggle("searched", Boolean(state.server && state.view.where));
  // Two queries run at a time, from the top of the page down, so that the first ones finish sooner. Scores and words
  // come last, because working them out for the first time holds up other queries.
  const [coverage] = await Promise.all([have("coverage"), showIntervals()]);
  drawCoverage(coverage);
  if (!coverage.posts) return noticeNoPosts(coverage, element("p", {}, embeddedLink(coverage)));
  await Promise.all([inTurn("volume", "hashtags", "authors"), inTurn("overview", "posts", "top-posts")]);
  if (state.server) followProgress();
  await Promise.all([inTurn("sentiment", "sentiment-over-time"), inTurn("words")]);
});
