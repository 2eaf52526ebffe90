// Draws what came with the page and, if it is live, fetches the rest.

const DRAW = {
  overview: totals,
  volume,
  sentiment,
  "sentiment-over-time": sentimentOverTime,
  words: ranking("These posts have no words to count.", (row) => [row.word, row.count, wordTerm(row.word)]),
  hashtags: ranking("These posts have no hashtags.", (row) => [`#${row.hashtag}`, row.posts, hashtagTerm(row.hashtag)]),
  authors: ranking("No source names these posts' authors.", (row) => [handle(row), row.posts, authorTerm(row)]),
  "top-posts": postList,
  posts: matchingPosts,
};
const NEED_TEXT_WORK = ["sentiment", "sentiment-over-time", "words"];

function filterInWords() {
  const { where, match, since, until, include_deleted, include_embedded } = state.view;
  return [
    where && `matching ${where}`,
    match && `with ${typeof match === "string" ? match : JSON.stringify(match)}`,
    since && `since ${since}`,
    until && `before ${until}`,
    include_deleted && "deleted posts included",
    include_embedded && "embedded posts included",
  ].filter(Boolean).join(", ");
}

function totals(_, [row]) {
  for (const cell of document.querySelectorAll("[data-total]")) {
    const name = cell.dataset.total;
    const isKind = name !== "posts" && name !== "authors" && row.posts > 0;
    cell.replaceChildren(number(row[name]), isKind ? element("small", {}, percent(row[name] / row.posts)) : "");
  }
  const days = new Set([row.first, row.last].filter(Boolean).map((when) => date(when, DAY)));
  find("#caption").textContent = [[...days].join(" – "), filterInWords()].filter(Boolean).join(" · ");
  if (row.text_cut) find("#coverage").append(` The text of ${plural(row.text_cut, "post")} is cut short.`);
}

function showCoverage({ posts, deleted_left_out: deleted, tz }) {
  find("[data-total=posts]").textContent = number(posts);
  find("#coverage").textContent =
    `Covers ${plural(posts, "post")}; ${number(deleted)} deleted left out; times are in ${tz}.`;
  if (posts) return;
  const filter = filterInWords();
  const leftOut = deleted ? ` ${plural(deleted, "deleted post")} left out.` : "";
  const command = element("code", {}, "archive import FILE");
  if (filter) notice("No posts match", element("p", {}, `There are no posts ${filter}.${leftOut}`));
  else notice("No posts yet", element("p", {}, "Add some with ", command, `.${leftOut}`));
}

function showTimeline({ interval, choices }) {
  document.querySelectorAll(".per").forEach((span) => (span.textContent = ` per ${interval}`));
  const choice = (name) =>
    element("a", { href: address("./", { interval: name }), ariaCurrent: name === interval ? "true" : null }, name);
  if (state.live) find("#intervals").append(...choices.map(choice));
}

function notice(heading, explanation) {
  const wayBack = state.live && location.search && element("p", {}, element("a", { href: "./" }, "Show all posts"));
  find("main").hidden = true;
  find("#notice").hidden = false;
  find("#notice").replaceChildren(element("h2", {}, heading), explanation, wayBack || "");
}

function refuse(message) {
  const [sentence, ...pointer] = message.split("\n");
  notice("That cannot be shown", element("p", {}, sentence));
  if (pointer.length) find("#notice p").after(element("pre", {}, pointer.join("\n")));
}

async function have(name) {
  return (state.data[name] ??= await ask(`panel/${name}`));
}

async function show(name) {
  const section = document.getElementById(name);
  const body = section.querySelector(".body");
  const settle = () => {
    section.ariaBusy = "false";
    body.replaceChildren();
  };
  try {
    const rows = await have(name);
    settle();
    DRAW[name](body, rows);
  } catch (error) {
    settle();
    body.append(failure(error));
    section.querySelectorAll("dd:empty").forEach((cell) => cell.append(number(null)));
  }
}

async function inTurn(...names) {
  for (const name of names) await show(name);
}

// The first view of an archive scores its posts and finds their words, which can take minutes.
async function followProgress() {
  const waiting = () => NEED_TEXT_WORK.map((name) => find(`#${name}[aria-busy=true] .body`)).filter(Boolean);
  while (waiting().length) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    const { activity, done, total } = waiting().length ? await ask("progress").catch(() => ({})) : {};
    for (const body of total ? waiting() : []) {
      const text = element("p", {}, `${activity}: ${number(done)} of ${plural(total, "post")}. This is done once.`);
      body.replaceChildren(text, element("progress", { max: total, value: done }));
    }
  }
}

function goLive() {
  const form = find("#search");
  form.hidden = false;
  form.elements.where.value = state.view.where ?? "";
  form.onsubmit = (event) => {
    event.preventDefault();
    location.assign(address("./", { where: form.elements.where.value.trim(), interval: null }));
  };
  find("#home").href = "./";
  find("#detail").onclick = ({ target, currentTarget, clientX, clientY }) => {
    const { left, right, top, bottom } = currentTarget.getBoundingClientRect();
    const isOutside = clientX < left || clientX > right || clientY < top || clientY > bottom;
    if (target === currentTarget && isOutside) currentTarget.close();
  };
  for (const name of Object.keys(DRAW)) {
    const link = { href: address(`download/${name}.csv`), title: "Every row of this panel's query" };
    find(`#${name} .head`).append(element("a.download", link, "CSV"));
  }
}

async function start() {
  if (state.live) goLive();
  if (state.error) return refuse(state.error);
  find("#caption").textContent = filterInWords() || "\u00a0";
  document.querySelectorAll("section").forEach((section) => (section.ariaBusy = "true"));
  // Few queries at once, from the top of the page down: MongoDB then finishes the first ones sooner.
  const charted = have("timeline").then(showTimeline).then(() => show("volume"));
  await Promise.all([charted, have("coverage").then((coverage) => {
    showCoverage(coverage);
    return coverage.posts && inTurn("posts", "overview");
  })]);
  if (!state.data.coverage.posts) return;
  await Promise.all([inTurn("hashtags", "top-posts"), inTurn("authors")]);
  if (state.live) followProgress();
  await inTurn(...NEED_TEXT_WORK);
}

start().catch((error) => refuse(error.message)).finally(() => (document.body.dataset.ready = "true"));
