// A page's address says all that it shows, so every view can be linked to. A report has no server, and so no links.

const FILTER = ["where", "since", "until", "dataset", "tz"];

function withQuery(path, values) {
  const isNeeded = ([name, value]) => value && !(name === "tz" && value === state.server.tz);
  const query = new URLSearchParams(Object.entries(values).filter(isNeeded)).toString();
  return query ? `${path}?${query}` : path;
}

// Another page, with the present filter.
function address(path, changes = {}) {
  if (!state.server) return null;
  const filter = Object.fromEntries(FILTER.map((name) => [name, state.view[name]]));
  return withQuery(state.root + path, { ...filter, ...changes });
}

// This page with some values changed. A list of posts goes back to its first page.
function here(changes = {}) {
  if (!state.server) return null;
  return withQuery(location.pathname, { ...state.view, id: null, account: null, page: null, ...changes });
}

// Another page, without the present filter. Only the time zone is kept.
const fresh = (path, values = {}) => state.server && withQuery(state.root + path, { tz: state.view.tz, ...values });
const postAddress = (id) => fresh(`post/${encodeURIComponent(id)}`);
const accountAddress = (name) => name && fresh(`account/${encodeURIComponent(name)}`);
const dataAddress = (path, changes = {}) => withQuery(state.root + path, { ...state.view, ...changes });

const link = (tagAndClass, href, ...children) => element(tagAndClass, href ? { href } : {}, ...children);

// Addresses in posts and profiles come from strangers. Only http and https become links.
function outsideLink(className, url, ...children) {
  const isWeb = /^https?:\/\//i.test(url ?? "");
  const properties = isWeb ? { href: url, title: url, target: "_blank", rel: "noreferrer noopener" } : {};
  return element(`${isWeb ? "a" : "span"}.${className}`, properties, ...children);
}

// The terms that stand outside all parentheses and quotation marks.
function outerTerms(where) {
  let rest = where.replace(/["“][^"”]*["”]/g, " ");
  while (rest !== (rest = rest.replace(/\([^()]*\)/g, " ")));
  return rest.split(/\s+/);
}

// The search with one more term that posts must match.
function withTerm(term, where = state.view.where ?? "") {
  const outer = outerTerms(where);
  const terms = outer.includes("OR") ? [`(${where})`, term] : outer.includes(term) ? [where] : [where.trim(), term];
  return terms.join(" ").trim();
}

const narrowed = (term) => term && here({ where: withTerm(term) });

// The search syntax has no escapes. A value that cannot be written in it gives null, and so no link.
const phrase = (text) => (/["“”]/.test(text) ? null : `"${text}"`);
const wordTerm = (word) => (/^[\p{L}\p{M}\p{N}]+$/u.test(word) ? word : phrase(word));
const hashtagTerm = (tag) => (/[\s()"“]/.test(tag) ? null : `#${tag}`);

const accountOf = (row) => row.author ?? row.author_id;
const authorTerm = (row) => operatorTerm("from", accountOf(row));

function operatorTerm(operator, value) {
  const written = value && (/[\s()"“”,]/.test(value) ? phrase(value) : value);
  return written && `${operator}:${written}`;
}

// A period is a local time with its offset. Reading that local time as UTC lets Date step along the local calendar.
const onTheClock = (period) => new Date(`${period.slice(0, 19)}Z`);

function periodAddress(period, interval) {
  const [unit, step] = {
    minute: ["Minutes", 1], hour: ["Hours", 1], day: ["Date", 1], week: ["Date", 7], month: ["Month", 1],
    year: ["FullYear", 1],
  }[interval];
  const end = onTheClock(period);
  end[`setUTC${unit}`](end[`getUTC${unit}`]() + step);
  const isWithinDay = interval === "minute" || interval === "hour";
  const offset = period.slice(19).replace("+00:00", "Z");
  const written = (time) => (isWithinDay ? time.slice(0, 16) + offset : time.slice(0, 10));
  const [since, until] = [written(period), written(end.toISOString())];
  // If the new period lies within that of an earlier click, it replaces it in the search.
  const where = state.view.where ?? "";
  const earlier = where.match(/(?:^|\s)since:(\d[^\s()"]*) until:(\d[^\s()"]*)$/);
  const isWithin = earlier && earlier[1] <= since && until.replace(/T00:00.*/, "") <= earlier[2];
  const replaces = isWithin && !outerTerms(where).includes("OR");
  const narrower = withTerm(`since:${since} until:${until}`, replaces ? where.slice(0, earlier.index) : where);
  return here({ where: narrower, interval: null });
}
