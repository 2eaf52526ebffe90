// Building the page. Strings only ever become text nodes, so nothing in a post is read as markup.

const state = JSON.parse(document.getElementById("state").textContent);
const find = (selector) => document.querySelector(selector);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function element(tagAndClass, properties = {}, ...children) {
  const [tag, ...classes] = tagAndClass.split(".");
  const { style = {}, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  made.classList.add(...classes);
  Object.assign(made.style, style);
  made.append(...children.filter(Boolean));
  return made;
}

const number = (value) => (value == null ? "–" : value.toLocaleString("en"));
const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);

// X has codes of its own for posts that have no words.
const NO_LANGUAGE = {
  qam: "Only mentions",
  qct: "Only cashtags",
  qht: "Only hashtags",
  qme: "Only media",
  qst: "Very short text",
  zxx: "No text",
};
const languageNames = new Intl.DisplayNames("en", { type: "language" });

function languageName(code) {
  if (code == null) return "Unknown";
  return /^[a-z]{2,3}$/.test(code) ? (NO_LANGUAGE[code] ?? languageNames.of(code)) : code;
}

const swatch = (name) => element("span.swatch", { style: { background: colour(name) } });
const note = (...children) => element("p.note", {}, ...children);
const blank = (message) => element("p.state", {}, message);
const failure = (error) => element("p.state.failed", { role: "alert" }, error.message);

// Groups, such as datasets or communities, take these colours in order of size. The rest are grey.
const GROUP_COLOURS = 9;
const groupColour = (rank) => (rank < GROUP_COLOURS ? `group-${rank}` : "neutral");

const DAY = { day: "numeric", month: "short", year: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit" };
const formats = new Map();

function date(when, parts, timeZone = state.view.tz) {
  const key = JSON.stringify([parts, timeZone]);
  if (!formats.has(key)) {
    try {
      formats.set(key, new Intl.DateTimeFormat("en-GB", { ...parts, timeZone }));
    } catch {
      // The browser may not know a zone that Python does.
      formats.set(key, new Intl.DateTimeFormat("en-GB", { ...parts, timeZone: "UTC", timeZoneName: "short" }));
    }
  }
  const moment = new Date(when ?? NaN);
  return isNaN(moment) ? "Time unknown" : formats.get(key).format(moment);
}

const dateAndTime = (when) => date(when, { ...DAY, ...CLOCK });

// Each of `facts` is a pair of a name and a value. A fact with no value is left out.
function definitions(className, facts) {
  const known = facts.filter(([, value]) => value != null && value !== "");
  const item = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element(`dl.${className}`, {}, ...known.map(item));
}

function legend(series) {
  const entry = (each) => element("span", {}, swatch(each.colour), element("bdi", {}, each.label));
  return element("div.legend", {}, ...series.map(entry));
}

// Each row has a `label`, a `count` and perhaps an `href`, a `title`, and the `retweets` that are part of the count.
function ranking(rows) {
  const most = Math.max(...rows.map((row) => row.count));
  const item = ({ label, count, href, title = label, retweets = 0 }) => {
    const lighter = element("span", { style: { width: percent(retweets / count, 2) } });
    const cells = [
      element("bdi.label", { title: title ?? label }, label),
      element("span.bar", { style: { width: percent(count / most, 2) } }, lighter),
      element("span.count", {}, number(count)),
    ];
    return element("li", {}, link("a", href, ...cells));
  };
  return element("ol.ranking", {}, ...rows.map(item));
}

function table(names, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const head = names && element("thead", {}, line("th", names));
  return element("table", {}, head, element("tbody", {}, ...rows.map((cells) => line("td", cells))));
}
