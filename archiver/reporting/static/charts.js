// Charts over time, drawn by Chart.js.

Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;
Chart.defaults.font.size = 11;
Chart.defaults.color = colour("soft");
Chart.defaults.locale = "en";
Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.devicePixelRatio = Math.max(2, devicePixelRatio); // sharp in print too
Chart.defaults.plugins.legend.display = false;
Object.assign(Chart.defaults.plugins.tooltip, { backgroundColor: colour("ink"), padding: 10, boxPadding: 4 });

// `addressOf` gives the page that a click on the point with some index opens, if there is one.
function chart(parent, description, settings, addressOf = () => null) {
  const open = (index) => addressOf(index) && location.assign(addressOf(index));
  const canvas = element("canvas", { role: "img", ariaLabel: description, tabIndex: 0 });
  const spoken = element("p.unseen", { ariaLive: "polite" });
  parent.append(element("div.chart", {}, canvas), spoken);
  settings.options.onClick = (_, [point]) => point && open(point.index);
  settings.options.onHover = (_, [point]) => (canvas.style.cursor = point && addressOf(point.index) ? "pointer" : "");
  followKeys(new Chart(canvas, settings), spoken, open);
}

// The arrow keys move along the chart as the mouse does, and Enter is a click.
function followKeys(drawn, spoken, open) {
  const last = drawn.data.datasets[0].data.length - 1;
  let index = -1;
  const highlight = (points) => {
    drawn.setActiveElements(points);
    drawn.tooltip.setActiveElements(points, { x: 0, y: 0 });
    drawn.update();
  };
  drawn.canvas.onblur = () => highlight([]);
  drawn.canvas.onkeydown = (event) => {
    if (event.key === "Enter" && index >= 0) return open(index);
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    index = Math.min(last, Math.max(0, next));
    highlight(drawn.data.datasets.map((_, datasetIndex) => ({ datasetIndex, index })));
    spoken.textContent = [...drawn.tooltip.title, ...drawn.tooltip.body.flatMap((part) => part.lines)].join(". ");
  };
}

const countAxis = () => ({
  beginAtZero: true,
  border: { display: false },
  grid: { color: colour("rule"), drawTicks: false },
  ticks: { precision: 0, maxTicksLimit: 6, padding: 8 },
});

function periodName(period, interval) {
  const parts = { year: { year: "numeric" }, month: { month: "short", year: "numeric" }, week: DAY, day: DAY };
  const name = date(onTheClock(period), parts[interval] ?? { ...DAY, ...CLOCK }, "UTC");
  return interval === "week" ? `Week of ${name}` : name;
}

// Labels fall on round times: the finest of these that leaves room between them. Each gives the span that a
// time lies in, what its label shows, and the longest interval that it suits.
const clockTick = (time) => (time.getUTCHours() || time.getUTCMinutes() ? CLOCK : { day: "numeric", month: "short" });
const TICKS = [
  ...[1, 5, 15, 30, 60, 180, 360, 720].map((minutes) => [
    (time) => Math.floor(time / 6e4 / minutes),
    clockTick,
    "hour",
  ]),
  ...[1, 2, 7, 14].map((days) => [(time) => Math.floor((time / 864e5 + 3) / days), clockTick, "week"]),
  ...[1, 3, 6].map((months) => [
    (time) => Math.floor((time.getUTCFullYear() * 12 + time.getUTCMonth()) / months),
    () => ({ month: "short", year: "numeric" }),
    "month",
  ]),
  ...[1, 2, 5, 20, 1000].map((years) => [
    (time) => Math.floor(time.getUTCFullYear() / years),
    () => ({ year: "numeric" }),
    "year",
  ]),
];

function tickLabels(periods, interval, width) {
  const order = ["minute", "hour", "day", "week", "month", "year"];
  const times = periods.map(onTheClock);
  for (const [bucket, parts, coarsest] of TICKS) {
    if (order.indexOf(interval) > order.indexOf(coarsest)) continue;
    const before = (index) => times[index - 1] ?? new Date(times[0] - 1);
    const starts = [...times.keys()].filter((index) => bucket(times[index]) !== bucket(before(index)));
    if (starts.length > Math.max(2, width / 76)) continue;
    return new Map((starts.length ? starts : [0]).map((at) => [at, date(times[at], parts(times[at]), "UTC")]));
  }
  return new Map();
}

// Stacked bars, or lines where the series are to be compared and not added up.
function overTime(body, description, periods, series, type = "bar") {
  const { interval } = state.data.timeline;
  const stacked = type === "bar";
  let labels;
  const dataset = ({ label, data, colour: name }) => ({
    label,
    data,
    backgroundColor: colour(name),
    borderColor: colour(name),
  });
  const settings = {
    type,
    data: { labels: periods.map((period) => periodName(period, interval)), datasets: series.map(dataset) },
    options: {
      datasets: {
        bar: { categoryPercentage: 1, barPercentage: periods.length > 400 ? 1 : 0.82, maxBarThickness: 72 },
        line: { borderWidth: 2, pointRadius: periods.length > 40 ? 0 : 2 },
      },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          stacked,
          grid: { drawOnChartArea: false, tickLength: 4, offset: false, tickColor: colour("neutral") },
          border: { color: colour("neutral") },
          afterBuildTicks(axis) {
            labels = tickLabels(periods, interval, axis.chart.width - 40);
            axis.ticks = axis.ticks.filter((tick) => labels.has(tick.value));
          },
          ticks: { autoSkip: false, maxRotation: 0, callback: (index) => labels.get(index) },
        },
        y: { ...countAxis(), stacked },
      },
    },
  };
  body.append(legend(series));
  chart(body, `${description} per ${interval}`, settings, (index) => periodAddress(periods[index], interval));
}

// Names the period in the headings, and offers the others.
async function showIntervals() {
  const { interval, choices } = await have("timeline");
  document.querySelectorAll(".per").forEach((span) => (span.textContent = ` per ${interval}`));
  if (state.server) find("#intervals").append(...choiceLinks("interval", choices, interval));
}

const inOrder = (periods) => [...new Set(periods)].sort((a, b) => new Date(a) - new Date(b));

const UNDATED = "None of these posts has a date.";
const datedRows = (rows) => rows.filter((row) => row.period);

function drawVolume(body, rows) {
  const dated = datedRows(rows);
  if (!dated.length) return body.append(blank(UNDATED));
  overTime(body, "Posts", dated.map((row) => row.period), [
    { label: "Originals, replies and quotes", colour: "own", data: dated.map((row) => row.posts - row.retweets) },
    { label: "Retweets", colour: "retweets", data: dated.map((row) => row.retweets) },
  ]);
  const undated = rows.find((row) => !row.period)?.posts;
  if (undated) body.append(note(`Not shown: ${plural(undated, "post")} with no date.`));
}
