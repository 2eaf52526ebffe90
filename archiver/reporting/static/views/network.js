// Who retweets, answers, quotes or mentions whom, coloured by community.

const kind = state.view.kind ?? "retweet";
const KINDS = ["retweet", "reply", "quote", "mention", "co-hashtag", "author-hashtag"];

function nodeOf(row) {
  const hashtag = (kind === "co-hashtag" || row.id.startsWith("#")) && row.id.replace(/^#/, "");
  const label = hashtag ? `#${hashtag}` : handle({ author: row.handle, author_id: row.id });
  const tagged = hashtag && hashtagTerm(hashtag) && address("posts", { where: withTerm(hashtagTerm(hashtag)) });
  return {
    id: row.id,
    label,
    size: row.weighted_degree,
    group: row.community,
    groupSize: row.community_size,
    colour: groupColour(row.community - 1),
    href: hashtag ? tagged : accountAddress(row.handle ?? row.id),
    title: `${label}: ${plural(row.weighted_degree, "tie")}, community ${row.community}`,
  };
}

function communityList(nodes) {
  const communities = d3.sort(d3.groups(nodes, (node) => node.group), ([community]) => community);
  const item = ([community, members]) => {
    const size = element("span.note", {}, plural(members[0].groupSize, kind.includes("hashtag") ? "node" : "account"));
    const heading = element("h3", {}, swatch(members[0].colour), `Community ${community} `, size);
    const names = members.slice(0, 4).map((node) => link("a", node.href, element("bdi", {}, node.label)));
    return element("li", {}, heading, element("div.meta", {}, ...names));
  };
  return element("ol.communities", {}, ...communities.filter(([community]) => community <= GROUP_COLOURS).map(item));
}

function drawNetwork(body, { nodes: rows, edges, all_nodes: allNodes, all_edges: allEdges, remarks }, section) {
  warn(remarks);
  if (!rows.length) return body.append(blank("These posts have no ties of this kind."));
  const nodes = rows.map(nodeOf);
  section.querySelector(".head").append(downloadLink("network", "Edges"), downloadLink("network-nodes", "Nodes"));
  drawGraph(body, `The ${kind} network`, nodes, edges);
  const share = (some, all, noun) => (some.length < all ? `${number(some.length)} of ` : "") + plural(all, noun);
  const drawn = `${share(nodes, allNodes, "node")} and ${share(edges, allEdges, "edge")}`;
  const choice = nodes.length < allNodes ? ": the best connected, and those most tied to them" : "";
  body.append(note(`${drawn} are drawn${choice}. Size is the number of ties. ${GRAPH_HELP}`), communityList(nodes));
}

start(async () => {
  find("#kinds").append(...choiceLinks("kind", KINDS, kind));
  await show("network", drawNetwork);
});
