// Two searches, or the groups of a split, on one chart.

const TOTALS = ["posts", "authors", "originals", "retweets", "replies", "quotes"];
const SPLITS = ["lang", "kind", "platform"]; // every archive has these, and a post is in only one group of each

const groupName = (name) => (state.view.by === "lang" ? languageName(name) : name);

// The posts that are in no group are not drawn. Those without a label, for one, would dwarf those with it.
function drawGroups(body, groups) {
  // The periods are those of all the matching posts, so that each line covers the same time.
  const periods = datedRows(state.data.volume).map((row) => row.period);
  const series = groups.filter(({ name }) => name != null).map(({ name, volume }, rank) => {
    const posts = new Map(volume.map((row) => [row.period, row.posts]));
    return { label: groupName(name), colour: groupColour(rank), data: periods.map((period) => posts.get(period) ?? 0) };
  });
  if (periods.length && series.length) overTime(body, "Posts of each group", periods, series, "line");
  else body.append(blank("No post with a date is in any of these."));
}

function totalsTable(groups) {
  const heading = (name, rank) => {
    if (name == null) return `${state.view.by === "lang" ? "Unknown language" : "In no group"}, not drawn`;
    return [swatch(groupColour(rank)), link("a", groupAddress(name), element("bdi", {}, groupName(name)))];
  };
  const cells = ({ name, totals }, rank) => [heading(name, rank), ...TOTALS.map((column) => number(totals[column]))];
  return element("div.scroll", {}, table(["", ...TOTALS.map(capital)], groups.map(cells)));
}

function drawComparison(body, { groups, left_out: leftOut, remarks }, section) {
  warn(remarks);
  drawGroups(body, groups);
  body.append(totalsTable(groups));
  if (!SPLITS.includes(state.view.by)) body.append(note("A post that is in two groups counts in both."));
  if (leftOut) body.append(note(`${plural(leftOut, "smaller group")} not shown. The CSV has all.`));
  if (groups.some(({ volume }) => volume.some((row) => !row.period))) {
    body.append(note("Posts with no date are counted in the table, but not drawn."));
  }
  const { interval } = state.data.timeline;
  const ofSearch = ({ name }) => downloadLink("volume", `CSV of ${name}`, { where: withTerm(`(${name})`), interval });
  section.querySelector(".head").append(...(state.view.by ? [downloadLink("comparison")] : groups.map(ofSearch)));
}

// The list of a group's posts. It would also have embedded posts, which the table does not count.
function groupAddress(name) {
  const { by } = state.view;
  const terms = {
    dataset: operatorTerm("in", name),
    lang: operatorTerm("lang", name),
    platform: operatorTerm("platform", name),
    kind: name === "reply" ? "is:reply -is:quote" : `is:${name}`,
  };
  const term = by ? (terms[by] ?? operatorTerm("label", `${by.replace(/^label:/, "")}=${name}`)) : `(${name})`;
  return term && address("posts", { where: withTerm("-is:embedded", withTerm(term)) });
}

async function showSplits() {
  const labels = (await have("label-names")).map((name) => `label:${name}`);
  const splits = [...(state.server.datasets.length ? ["dataset"] : []), ...labels, ...SPLITS];
  find("#splits").append(...choiceLinks("by", splits, state.view.by, { a: null, b: null }));
}

async function showComparison() {
  if (!state.view.by && !state.view.a && !state.view.b) {
    return find("#comparison").replaceChildren(blank("Give two searches, or choose what to split the posts by."));
  }
  const load = async () => (await Promise.all([have("comparison"), have("volume"), showIntervals()]))[0];
  await show("comparison", drawComparison, load);
}

start(async () => {
  bind(find("#searches"), (searches) => here({ ...searches, by: null }));
  await Promise.all([showSplits(), showComparison()]);
});
