// Clusters of accounts that act together, and the posts behind each.

const TO_THE_SECOND = { ...DAY, ...CLOCK, second: "2-digit" };
const chosen = Number(state.view.cluster) || null;

function clusterNodes(edges) {
  const nodes = new Map();
  for (const edge of edges) {
    for (const end of ["source", "target"]) {
      const [id, name] = [edge[end], edge[`${end}_label`]];
      const label = name && name !== id ? `@${name}` : id;
      const node = nodes.get(id) ?? {
        id,
        label,
        size: 0,
        group: edge.cluster,
        colour: groupColour(edge.cluster - 1),
        href: chosen ? accountAddress(name ?? id) : here({ cluster: edge.cluster }),
        title: `${label}, cluster ${edge.cluster}`,
      };
      node.size += edge.weight;
      nodes.set(id, node);
    }
  }
  return d3.sort(nodes.values(), (node) => -node.size);
}

function drawCoordination(body, { edges, clustered_edges: clustered, all_edges: all, remarks }) {
  warn(remarks);
  if (!edges.length) {
    const found = all ? `Chance explains all ${plural(all, "edge")}.` : "No two accounts do this that often.";
    return body.append(blank(`There is no cluster. ${found}`));
  }
  drawGraph(body, "Clusters of accounts", clusterNodes(edges), edges);
  const click = `A click opens ${chosen ? "the account" : "the posts behind the cluster"}.`;
  const drawn = edges.length < clustered ? `The ${number(edges.length)} most surprising of ` : "";
  body.append(note(`${drawn}${plural(clustered, "edge")} in clusters. ${click} ${GRAPH_HELP}`));
}

function clusterItem(row) {
  const name = link("a", here({ cluster: row.cluster }), `Cluster ${row.cluster}`);
  const size = element("span.note", {}, ` ${plural(row.accounts, "account")}, ${plural(row.posts, "post")}`);
  const days = row.median_age_days;
  const age = days != null && `Median age of the accounts: ${plural(Math.round(days), "day")}.`;
  return element(
    "li",
    {},
    element("h3", {}, swatch(groupColour(row.cluster - 1)), name, size),
    note(`${dateAndTime(row.first)} – ${dateAndTime(row.last)}. `, age),
    row.text && linkedText("text", row.text),
    element("div.meta", {}, ...(row.handles ?? []).slice(0, 6).map((author) => accountLink({ author }))),
  );
}

function drawClusters(body, { clusters, total }, section) {
  section.hidden = !total;
  body.append(element("ol.communities", {}, ...clusters.map(clusterItem)));
  if (total > clusters.length) body.append(note(`The first ${clusters.length} of ${number(total)}. The CSV has all.`));
  if (chosen) body.append(element("nav.pages", {}, link("a.button", here({ cluster: null }), "All clusters")));
}

// The first post of a group, and then each account that shared the same thing, with its time.
function groupItem({ first, posts, total }) {
  const when = (post) => link("a.when", postAddress(post.id), date(post.created_at, TO_THE_SECOND));
  const sharers = posts.map((post) => element("li.meta", {}, accountLink(post), when(post)));
  const more = total > posts.length && note(`And ${number(total - posts.length)} more.`);
  return element("li", {}, postCard(first.retweeted ?? first), element("ol.retweeters", {}, ...sharers), more);
}

function drawClusterPosts(body, { groups, total }, section) {
  sayShown(section, d3.sum(groups, (group) => group.posts.length), total);
  body.append(element("ol.posts", {}, ...groups.map(groupItem)));
}

start(async () => {
  const defaults = { kind: "retweet", window: 60, min_weight: 2 };
  bind(find("#thresholds"), (thresholds) => here({ ...thresholds, cluster: null }), defaults);
  if (chosen) {
    find("main").classList.add("of-one-cluster");
    find("#cluster-posts").hidden = false;
    find("#cluster-posts h2").textContent = `The posts behind cluster ${chosen}`;
    find("#coordination h2").textContent = "Its accounts";
    await show("cluster-posts", drawClusterPosts);
  }
  await show("coordination", drawCoordination);
  if (state.data.coordination) await show("clusters", drawClusters);
});
