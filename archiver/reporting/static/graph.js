// Accounts and the ties between them, laid out by D3. The layout is the same each time for the same graph.
//
// A node has an `id`, a `label`, a `size`, a `group`, a `colour`, an `href` and a `title`. An edge has a `source`,
// a `target` and a `weight`. Nodes come most important first.

const NAMED_NODES = 40;
const FEW_NODES = 60; // which are given more room each
const GRAPH_HELP = "Drag to move the picture, and pinch or scroll with Ctrl to zoom.";

function layOut(nodes, edges, shape) {
  const radius = d3.scaleSqrt([0, d3.max(nodes, (node) => node.size) || 1], [2.5, nodes.length > FEW_NODES ? 20 : 11]);
  nodes.forEach((node) => (node.radius = radius(node.size)));
  const links = d3.forceLink(edges).id((node) => node.id);
  const usualStrength = links.strength();
  const isWithinGroup = (edge) => edge.source.group === edge.target.group;
  links.distance(nodes.length > FEW_NODES ? 30 : 80);
  links.strength((edge) => usualStrength(edge) * (isWithinGroup(edge) ? 1 : 0.15));
  d3.forceSimulation(nodes)
    .force("link", links)
    .force("charge", d3.forceManyBody().strength(nodes.length > FEW_NODES ? -70 : -240))
    .force("collide", d3.forceCollide((node) => node.radius + 2))
    .force("x", d3.forceX().strength(0.09 / shape))
    .force("y", d3.forceY().strength(0.09 * shape))
    .stop()
    .tick(300);
}

// Moves the nodes so that they fill the picture, with a margin for their names.
function fit(nodes, width, height) {
  const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => d3.extent(nodes, (node) => node[axis]));
  const scale = Math.min(2, (width - 110) / (right - left), (height - 70) / (bottom - top));
  for (const node of nodes) {
    node.x = width / 2 + (node.x - (left + right) / 2) * scale;
    node.y = height / 2 + (node.y - (top + bottom) / 2) * scale;
    node.radius *= Math.min(1, Math.sqrt(scale));
  }
}

// The most important nodes whose names do not run into each other.
function nodesToName(nodes) {
  const named = [];
  const overlap = (a, b) =>
    Math.abs(a.x - b.x) < (a.label.length + b.label.length) * 3.4 && Math.abs(a.y - a.radius - b.y + b.radius) < 14;
  for (const node of nodes.slice(0, NAMED_NODES)) {
    if (!named.some((other) => overlap(node, other))) named.push(node);
  }
  return named;
}

function drawGraph(body, description, nodes, edges) {
  const width = body.clientWidth;
  const height = nodes.length > FEW_NODES ? Math.min(640, Math.max(420, width * 0.7)) : 400;
  layOut(nodes, edges, Math.sqrt(width / height));
  fit(nodes, width, height);
  const svg = d3.select(body).append("svg").attr("class", "graph").attr("viewBox", [0, 0, width, height]);
  svg.attr("role", "group").attr("aria-label", description).attr("font-family", "Inter, system-ui, sans-serif");
  const picture = svg.append("g");
  const thickness = d3.scaleSqrt([1, Math.max(4, d3.max(edges, (edge) => edge.weight) ?? 1)], [0.6, 3]);
  picture.append("g").attr("stroke-opacity", 0.3).selectAll("line").data(edges).join("line")
    .attr("x1", (edge) => edge.source.x).attr("y1", (edge) => edge.source.y)
    .attr("x2", (edge) => edge.target.x).attr("y2", (edge) => edge.target.y)
    .attr("stroke", (edge) => colour(edge.source.group === edge.target.group ? edge.source.colour : "neutral"))
    .attr("stroke-width", (edge) => thickness(edge.weight));
  const links = picture.append("g").attr("stroke", "#fff").selectAll("a").data(nodes).join("a")
    .attr("href", (node) => node.href)
    .attr("tabindex", (_, rank) => (rank < NAMED_NODES ? 0 : -1));
  links.append("title").text((node) => node.title);
  links.append("circle")
    .attr("cx", (node) => node.x).attr("cy", (node) => node.y).attr("r", (node) => node.radius)
    .attr("fill", (node) => colour(node.colour));
  picture.append("g")
    .attr("font-size", 11).attr("text-anchor", "middle").attr("fill", colour("ink")).attr("pointer-events", "none")
    .attr("stroke", "#fff").attr("stroke-width", 3).attr("stroke-linejoin", "round").attr("paint-order", "stroke")
    .selectAll("text").data(nodesToName(nodes)).join("text")
    .attr("x", (node) => node.x).attr("y", (node) => node.y - node.radius - 3)
    .text((node) => node.label);
  // The wheel alone, or one finger, goes on scrolling the page.
  const zooms = (event) => (event.touches ? event.touches.length > 1 : event.type !== "wheel" || event.ctrlKey);
  const move = ({ transform }) => picture.attr("transform", transform);
  svg.call(d3.zoom().scaleExtent([0.5, 12]).filter(zooms).on("zoom", move));
  body.closest("section").querySelector(".head").append(pictureDownload(svg.node()));
}

function pictureDownload(svg) {
  const copy = svg.cloneNode(true);
  copy.querySelectorAll("a").forEach((each) => each.removeAttribute("href"));
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  return element("a.download", { href: URL.createObjectURL(file), download: `${state.page}.svg` }, "SVG");
}
