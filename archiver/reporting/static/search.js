// The filter lives in the URL, so every view is a link. A report has no server, and so no links.

function address(path, changes = {}) {
  const given = Object.entries({ ...state.view, ...changes }).filter(([, value]) => value);
  return `${path}?${new URLSearchParams(given)}`;
}

async function ask(path, changes) {
  const response = await fetch(address(`api/${path}`, changes)).catch(() => {
    throw new Error("The server is not answering. Start it again, and reload this page.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server failed (HTTP ${response.status}). Reload this page.`);
  return answer;
}

// The terms that stand outside all parentheses and quotation marks.
function outerTerms(where) {
  let rest = where.replace(/["“][^"”]*["”]/g, " ");
  while (rest !== (rest = rest.replace(/\([^()]*\)/g, " ")));
  return rest.split(/\s+/);
}

function narrowed(term, where = state.view.where ?? "") {
  const outer = outerTerms(where);
  const terms = outer.includes("OR") ? [`(${where})`, term] : outer.includes(term) ? [where] : [where.trim(), term];
  return address("./", { where: terms.join(" ").trim(), interval: null });
}

function narrowing(term, tagAndClass, ...children) {
  return element(tagAndClass, state.live && term ? { href: narrowed(term) } : {}, ...children);
}

// The search syntax has no escapes: a value that would not read back as itself gives no link.
const phrase = (text) => (/["“”]/.test(text) ? null : `"${text}"`);
const wordTerm = (word) => (/^[\p{L}\p{M}\p{N}]+$/u.test(word) ? word : phrase(word));
const hashtagTerm = (tag) => (/[\s()"“]/.test(tag) ? null : `#${tag}`);

function authorTerm(row) {
  const handle = row.author ?? row.author_id;
  return handle && (/[\s()"“”]/.test(handle) ? phrase(handle) && `from:${phrase(handle)}` : `from:${handle}`);
}

// A period comes as local time and its offset. Read as UTC, the local time steps along the local calendar.
const onTheClock = (period) => new Date(`${period.slice(0, 19)}Z`);

function periodAddress(period, interval) {
  const [unit, step] = {
    minute: ["Minutes", 1], hour: ["Hours", 1], day: ["Date", 1], week: ["Date", 7], month: ["Month", 1],
    year: ["FullYear", 1],
  }[interval];
  const end = onTheClock(period);
  end[`setUTC${unit}`](end[`getUTC${unit}`]() + step);
  const isWithinDay = interval === "minute" || interval === "hour";
  const offset = state.view.tz === "UTC" ? "" : period.slice(19);
  const written = (time) => (isWithinDay ? time.slice(0, 16) + offset : time.slice(0, 10));
  const [since, until] = [written(period), written(end.toISOString())];
  // The dates of an earlier click give way if the new ones lie within them.
  const where = state.view.where ?? "";
  const earlier = where.match(/(?:^|\s)since:(\d[^\s()"]*) until:(\d[^\s()"]*)$/);
  const isWithin = earlier && earlier[1] <= since && until.replace(/T00:00.*/, "") <= earlier[2];
  const givesWay = isWithin && !outerTerms(where).includes("OR");
  return narrowed(`since:${since} until:${until}`, givesWay ? where.slice(0, earlier.index) : where);
}
