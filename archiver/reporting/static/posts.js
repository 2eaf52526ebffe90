// Lists of posts, and the dialog that shows one post's counts over time and its raw JSON.

const COUNTS = ["likes", "retweets", "replies", "quotes", "bookmarks", "views"];
const handle = (row) => (row.author ? `@${row.author}` : row.author_id ? `Account ${row.author_id}` : "Unknown author");

function postItem(post, { hasDetail = state.live } = {}) {
  const link = /^https?:\/\//.test(post.url) ? { href: post.url, target: "_blank", rel: "noreferrer" } : {};
  const retweeted = handle({ author: post.retweet_of_author });
  const kind = { retweet: `retweeted ${retweeted}`, reply: "replied", quote: "quoted" };
  const counts = [["retweets", "retweet"], ["likes", "like"], ["replies", "reply"]]
    .filter(([name]) => post[name] != null)
    .map(([name, one]) => element("span", {}, plural(post[name], one, name)));
  const detail = hasDetail && element("button.link.when", { onclick: () => showDetail(post) }, "JSON and history");
  const head = [
    narrowing(authorTerm(post), "a.author", element("bdi", {}, handle(post))),
    kind[post.kind] && element("bdi", {}, kind[post.kind]),
    element("a.when", link, date(post.created_at, { ...DAY, ...CLOCK })),
  ];
  return element(
    "li.post",
    {},
    element("div.meta", {}, ...head),
    element("p.text", { dir: "auto" }, post.text ?? "No source has this post's text."),
    element("div.meta", {}, ...counts, detail),
  );
}

function postList(body, rows) {
  const items = rows.map((post) => postItem(post));
  return body.appendChild(items.length ? element("ol", {}, ...items) : blank("All of these posts are retweets."));
}

function matchingPosts(body, rows) {
  const list = postList(body, rows);
  if (!state.live || rows.length >= state.data.coverage.posts) return;
  let last = rows.at(-1);
  const more = body.appendChild(element("button.quiet", {}, "Show older posts"));
  more.onclick = async () => {
    more.disabled = true;
    body.querySelector(".failed")?.remove();
    try {
      const older = await ask("older", { id: last.id });
      list.append(...older.map((post) => postItem(post)));
      last = older.at(-1);
      more.hidden = !last || list.children.length >= state.data.coverage.posts;
    } catch (error) {
      body.append(failure(error));
    }
    more.disabled = false;
  };
}

async function showDetail(post) {
  const dialog = find("#detail");
  const body = element("div.body");
  dialog.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas).destroy());
  dialog.querySelector(".body").replaceWith(body);
  body.append(element("ol", {}, postItem(post, { hasDetail: false })));
  const waiting = body.appendChild(blank("Loading…"));
  dialog.showModal();
  try {
    const { history, observations, json } = await ask("post", { id: post.id });
    const record = element("a.download", { href: address("record", { id: post.id }) }, "The record, byte for byte");
    const thinned = observations > history.length && `${number(history.length)} of ${number(observations)} shown`;
    body.append(element("div.head", {}, element("h3", {}, "Count history"), element("span.note", {}, thinned)));
    countHistory(body, history);
    body.append(
      element("div.head", {}, element("h3", {}, "Raw JSON"), record),
      json ? element("pre", { tabIndex: 0 }, json) : blank("It was seen only inside another post: see the record."),
    );
  } catch (error) {
    body.append(failure(error));
  }
  waiting.remove();
}

function countHistory(body, history) {
  if (!history.length) return body.append(blank("No source gives its counts. A retweet has none of its own."));
  const known = COUNTS.filter((name) => history.some((seen) => seen[name] != null));
  const timed = history.filter((seen) => seen.seen_at);
  const series = [["likes", "own"], ["retweets", "retweets"]].map(([name, shade]) => ({
    label: capital(name),
    colour: shade,
    data: timed.map((seen) => ({ x: Date.parse(seen.seen_at), y: seen[name] })),
    borderColor: colour(shade),
    backgroundColor: colour(shade),
  }));
  if (new Set(timed.map((seen) => seen.seen_at)).size > 1) {
    const when = (time) => date(time, { day: "numeric", month: "short", ...CLOCK });
    const ticks = { callback: when, maxRotation: 0, align: "inner" };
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
        plugins: { tooltip: { callbacks: { title: ([point]) => when(point.parsed.x) } } },
      },
    });
  }
  const cells = (seen) => [date(seen.seen_at, { ...DAY, ...CLOCK }), ...known.map((name) => number(seen[name]))];
  body.append(element("div.scroll", { tabIndex: 0 }, table(["Seen", ...known.map(capital)], history.map(cells))));
}
