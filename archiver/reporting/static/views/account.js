// One account: its profile and how that changed, its activity, its ties and its posts.

const day = (when) => when && date(when, DAY);

function profile(account) {
  const others = (account.handles ?? []).filter((name) => name.toLowerCase() !== account.author?.toLowerCase());
  const about = [
    account.location && element("bdi", {}, account.location),
    account.website && outsideLink("url", account.website, withoutScheme(account.website)),
    account.created_at && element("span", {}, `Joined ${day(account.created_at)}`),
    others.length && element("bdi", {}, `Also seen as ${others.map((name) => `@${name}`).join(", ")}`),
    account.author_id && link("a", accountAddress(account.author_id), `Id ${account.author_id}`),
    link("a.url", fresh("", { where: authorTerm(account) }), "Overview of their posts"),
  ];
  const name = element("h2", {}, element("bdi", {}, account.name), " ", element("bdi.handle", {}, handle(account)));
  const bio = account.bio && linkedText("text", account.bio);
  const counts = [
    ["Followers", number(account.followers)],
    ["Following", number(account.following)],
    ["Posts held", number(account.posts)],
    ["Retweets of them", number(account.retweeted)],
    ["First seen", day(account.first_seen)],
    ["Last seen", day(account.last_seen)],
  ];
  const words = element("div", {}, name, bio, element("div.meta", {}, ...about));
  return [element("div.profile", {}, avatar(account.name ?? account.author), words), definitions("totals", counts)];
}

function drawProfile(body, accounts) {
  body.append(...accounts.flatMap(profile));
}

function drawTies(body, ties, section) {
  sayRanked(section, ties.length);
  const row = ({ id, label, weight }) => {
    const account = { author: label, author_id: id };
    return { label: handle(account), count: weight, href: accountAddress(accountOf(account)) };
  };
  body.append(ties.length ? ranking(ties.map(row)) : note("The archive holds no such retweet."));
}

// Each row says what differs from the row before it.
function drawProfileHistory(body, { changes, total }) {
  const facts = (row) => [
    ["Handle", row.author && `@${row.author}`],
    ["Name", row.name],
    ["Bio", row.bio],
    ["Followers", row.followers?.toLocaleString("en")],
  ];
  const item = (row, index) => {
    const before = index ? facts(changes[index - 1]) : [];
    const changed = facts(row).filter(([, value], at) => value != null && value !== before[at]?.[1]);
    const shown = changed.map(([name, value]) => [name, element("bdi", {}, value)]);
    const when = row.seen_at ? dateAndTime(row.seen_at) : `Seen with a post of ${dateAndTime(row.posted_at)}`;
    return element("li", {}, note(when), definitions("facts", shown));
  };
  if (!changes.length) return body.append(note("No source has its profile."));
  const list = element("ol.changes", {}, ...changes.map(item).reverse());
  body.append(element("div.scroll", { tabIndex: 0, role: "region", ariaLabel: "Changes, newest first" }, list));
  if (total > changes.length) body.append(note(`The latest ${number(changes.length)} of ${number(total)} changes.`));
}

async function showActivity() {
  await showIntervals();
  await show("volume", (body, rows, section) => {
    section.hidden = !rows.some((row) => row.posts); // a takeout names whom it retweets, but not their posts
    drawVolume(body, rows);
  });
}

start(async () => {
  await Promise.all([have("profile").then(() => show("profile", drawProfile)), showResults(), showActivity()]);
  await Promise.all([
    show("retweeted", drawTies),
    show("retweeters", drawTies),
    show("profile-history", drawProfileHistory),
  ]);
});
