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
const swatch = (name) => element("span.swatch", { style: { background: colour(name) } });
const blank = (message) => element("p.state", {}, message);
const failure = (error) => element("p.state.failed", { role: "alert" }, error.message);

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

function table(names, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const head = names && element("thead", {}, line("th", names));
  return element("table", {}, head, element("tbody", {}, ...rows.map((cells) => line("td", cells))));
}
