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

// `addressOf` takes a point's index, and gives the page that a click on it opens, or null.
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

// Labels on the time axis fall on round times. Each of these steps has `span`, which numbers the stretch of time that
// a time lies in; `parts`, which says what its label shows; and the `longest` interval that it suits.
const clockOrDay = (time) => (time.getUTCHours() || time.getUTCMinutes() ? CLOCK : { day: "numeric", month: "short" });
const [MINUTE_MS, DAY_MS] = [60_000, 86_400_000];
const DAYS_SINCE_MONDAY = 3; // on 1 January 1970, so that steps of a week begin on a Monday
const LABEL_STEPS = [
  ...[1, 5, 15, 30, 60, 180, 360, 720].map((minutes) => ({
    span: (time) => Math.floor(time / MINUTE_MS / minutes),
    parts: clockOrDay,
    longest: "hour",
  })),
  ...[1, 2, 7, 14].map((days) => ({
    span: (time) => Math.floor((time / DAY_MS + DAYS_SINCE_MONDAY) / days),
    parts: clockOrDay,
    longest: "week",
  })),
  ...[1, 3, 6].map((months) => ({
    span: (time) => Math.floor((time.getUTCFullYear() * 12 + time.getUTCMonth()) / months),
    parts: () => ({ month: "short", year: "numeric" }),
    longest: "month",
  })),
  ...[1, 2, 5, 20, 1000].map((years) => ({
    span: (time) => Math.floor(time.getUTCFullYear() / years),
    parts: () => ({ year: "numeric" }),
    longest: "year",
  })),
];
const INTERVALS = ["minute", "hour", "day", "week", "month", "year"];
const LABEL_WIDTH = 76; // pixels

// The labels, by the index of their period, for the finest step that leaves room between them.
function tickLabels(periods, interval, width) {
  const times = periods.map(onTheClock);
  const before = (index) => times[index - 1] ?? new Date(times[0] - 1);
  for (const { span, parts, longest } of LABEL_STEPS) {
    if (INTERVALS.indexOf(interval) > INTERVALS.indexOf(longest)) continue;
    const starts = [...times.keys()].filter((index) => span(times[index]) !== span(before(index)));
    if (starts.length > Math.max(2, width / LABEL_WIDTH)) continue;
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

// Names the interval in the headings, and links to the other intervals.
async function showIntervals() {
  const { interval, choices } = await have("timeline");
  document.querySelectorAll(".per").forEach((span) => (span.textContent = ` per ${interval}`));
  if (state.server) find("#intervals").append(...choiceLinks("interval", choices, interval));
}

const inOrder = (periods) => [...new Set(periods)].sort((a, b) => new Date(a) - new Date(b));

const UNDATED = "None of these posts has a date.";
const datedRows = (rows) => rows.filter((row) => row.period);

function noteUndated(body, rows) {
  const undated = rows.filter((row) => !row.period).reduce((sum, row) => sum + row.posts, 0);
  if (undated) body.append(note(`Not drawn: ${plural(undated, "post")} with no date.`));
}

function drawVolume(body, rows) {
  const dated = datedRows(rows);
  if (!dated.length) return body.append(blank(UNDATED));
  overTime(body, "Posts", dated.map((row) => row.period), [
    { label: "Originals, replies and quotes", colour: "own", data: dated.map((row) => row.posts - row.retweets) },
    { label: "Retweets", colour: "retweets", data: dated.map((row) => row.retweets) },
  ]);
  noteUndated(body, rows);
}
