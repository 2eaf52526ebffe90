// Two searches, or the groups of a split, on one chart.

const TOTALS = ["posts", "authors", "originals", "retweets", "replies", "quotes"];

function drawComparison(body, { groups, left_out: leftOut, remarks }, section) {
  warn(remarks);
  // Those of all the matching posts, so that time does not jump between one search's posts and the other's.
  const periods = datedRows(state.data.volume).map((row) => row.period);
  const named = groups.filter(({ name }) => name != null); // the posts with no label would dwarf those with one
  const series = named.map(({ name, volume }, rank) => {
    const posts = new Map(volume.map((row) => [row.period, row.posts]));
    return { label: name, colour: groupColour(rank), data: periods.map((period) => posts.get(period) ?? 0) };
  });
  if (periods.length && series.length) overTime(body, "Posts of each group", periods, series, "line");
  else body.append(blank("No post with a date is in any of these."));
  const heading = (name, rank) => {
    if (name == null) return "In none, and not drawn";
    return [swatch(groupColour(rank)), link("a", groupAddress(name), element("bdi", {}, name))];
  };
  const cells = ({ name, totals }, rank) => [heading(name, rank), ...TOTALS.map((column) => number(totals[column]))];
  body.append(element("div.scroll", {}, table(["", ...TOTALS.map(capital)], groups.map(cells))));
  body.append(note("A post that is in two groups counts in both."));
  if (leftOut) body.append(note(`${plural(leftOut, "smaller group")} not shown. The CSV has all.`));
  const { interval } = state.data.timeline;
  const ofSearch = ({ name }) =>
    downloadLink("comparison", `CSV of ${name}`, { where: withTerm(`(${name})`), interval });
  section.querySelector(".head").append(...(state.view.by ? [downloadLink("comparison")] : groups.map(ofSearch)));
}

function groupAddress(name) {
  const { by } = state.view;
  const terms = {
    dataset: operatorTerm("in", name),
    lang: operatorTerm("lang", name),
    platform: operatorTerm("platform", name),
    kind: name === "reply" ? "is:reply -is:quote" : `is:${name}`,
  };
  const term = by ? (terms[by] ?? operatorTerm("label", `${by.replace(/^label:/, "")}=${name}`)) : `(${name})`;
  return term && address("posts", { where: withTerm(term) });
}

start(async () => {
  bind(find("#searches"), (searches) => here({ ...searches, by: null }));
  const labels = (await have("label-names")).map((name) => `label:${name}`);
  const splits = [...(state.server.datasets.length ? ["dataset"] : []), ...labels, "lang", "kind", "platform"];
  find("#splits").append(...choiceLinks("by", splits, state.view.by, { a: null, b: null }));
  if (!state.view.by && !state.view.a && !state.view.b) {
    return find("#comparison").replaceChildren(blank("Give two searches, or choose what to split the posts by."));
  }
  await Promise.all([showIntervals(), have("volume")]);
  await show("comparison", drawComparison);
});
