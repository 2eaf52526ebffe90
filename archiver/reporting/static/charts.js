// Each function here fills a panel's body from its query's rows.

const SENTIMENTS = ["positive", "neutral", "negative", "unscored"];
const capital = (word) => word[0].toUpperCase() + word.slice(1);

Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;
Chart.defaults.font.size = 11;
Chart.defaults.color = colour("soft");
Chart.defaults.locale = "en";
Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.devicePixelRatio = Math.max(2, devicePixelRatio); // sharp in print too
Chart.defaults.plugins.legend.display = false;
Object.assign(Chart.defaults.plugins.tooltip, { backgroundColor: colour("ink"), padding: 10, boxPadding: 4 });

function chart(parent, description, settings) {
  const canvas = element("canvas", { role: "img", ariaLabel: description });
  parent.append(element("div.chart", {}, canvas));
  new Chart(canvas, settings);
}

function legend(series) {
  return element("div.legend", {}, ...series.map((each) => element("span", {}, swatch(each.colour), each.label)));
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

function overTime(body, description, periods, series) {
  const { interval } = state.data.timeline;
  let labels;
  body.append(legend(series));
  chart(body, `${description} per ${interval}`, {
    type: "bar",
    data: {
      labels: periods.map((period) => periodName(period, interval)),
      datasets: series.map(({ label, data, colour: name }) => ({ label, data, backgroundColor: colour(name) })),
    },
    options: {
      datasets: { bar: { categoryPercentage: 1, barPercentage: periods.length > 400 ? 1 : 0.82, maxBarThickness: 72 } },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          stacked: true,
          grid: { drawOnChartArea: false, tickLength: 4, offset: false, tickColor: colour("neutral") },
          border: { color: colour("neutral") },
          afterBuildTicks(axis) {
            labels = tickLabels(periods, interval, axis.chart.width - 40);
            axis.ticks = axis.ticks.filter((tick) => labels.has(tick.value));
          },
          ticks: { autoSkip: false, maxRotation: 0, callback: (index) => labels.get(index) },
        },
        y: { ...countAxis(), stacked: true },
      },
      onHover: (_, bars, { canvas }) => (canvas.style.cursor = state.live && bars.length ? "pointer" : ""),
      onClick: (_, [bar]) => state.live && bar && location.assign(periodAddress(periods[bar.index], interval)),
    },
  });
}

const UNDATED = "None of these posts has a date.";
const datedRows = (rows) => rows.filter((row) => row.period);

function volume(body, rows) {
  const dated = datedRows(rows);
  if (!dated.length) return body.append(blank(UNDATED));
  overTime(body, "Posts", dated.map((row) => row.period), [
    { label: "Originals, replies and quotes", colour: "own", data: dated.map((row) => row.posts - row.retweets) },
    { label: "Retweets", colour: "retweets", data: dated.map((row) => row.retweets) },
  ]);
  const undated = rows.find((row) => !row.period)?.posts;
  if (undated) body.append(element("p.note", {}, `Not shown: ${plural(undated, "post")} with no date.`));
}

function sentimentOverTime(body, rows) {
  const dated = datedRows(rows);
  if (!dated.length) return body.append(blank(UNDATED));
  // The query leaves out periods without posts, which the volume has.
  const all = new Set([...datedRows(state.data.volume ?? []), ...dated].map((row) => row.period));
  const periods = [...all].sort((a, b) => new Date(a) - new Date(b));
  const posts = new Map(dated.map((row) => [row.period + row.sentiment, row.posts]));
  const series = SENTIMENTS.map((name) => ({
    label: capital(name),
    colour: name,
    data: periods.map((period) => posts.get(period + name) ?? 0),
  }));
  overTime(body, "Posts of each sentiment", periods, series);
}

function sentiment(body, rows) {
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

// `read` gives a row's label, its count, and the search term that a click adds.
function ranking(nothing, read) {
  return (body, rows) => {
    if (!rows.length) return body.append(blank(nothing));
    const most = read(rows[0])[1];
    const item = (row) => {
      const [label, count, term] = read(row);
      const retweets = element("span", { style: { width: percent((row.retweets ?? 0) / count, 2) } });
      const cells = [
        element("bdi.label", { title: row.author_name ?? label }, label),
        element("span.bar", { style: { width: percent(count / most, 2) } }, retweets),
        element("span.count", {}, number(count)),
      ];
      return element("li", {}, narrowing(term, "a", ...cells));
    };
    body.append(element("ol.ranking", {}, ...rows.map(item)));
  };
}
