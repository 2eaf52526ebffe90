// Draws a post from its card, which reporting/cards.py makes. Every page and the report use this.

const RIGHT_TO_LEFT = /^(ar|ckb|dv|fa|he|ps|sd|ug|ur|yi)\b/;
const IN_TEXT = new RegExp(
  [
    /(?<url>https?:\/\/[^\s<>"“”、。「」（）]*[^\s<>"“”、。「」（）.,;:!?')\]…])/u,
    /(?<![\w@/])@(?<mention>\w+(?:[.@-]\w+)*)/u,
    /(?<![\p{L}\p{N}&/])[#＃](?<hashtag>[\p{L}\p{M}\p{N}_]*\p{L}[\p{L}\p{M}\p{N}_]*)/u,
  ].map((pattern) => pattern.source).join("|"),
  "giu",
);
const MARKS = {
  deleted: "A notice deleted it.",
  edited: "The archive holds a later version.",
  "later version": "It is an edit of an earlier post.",
  "only embedded": "It was seen only inside another post, and is not counted among the collected posts.",
  "text cut short": "No source has all of its text.",
  sensitive: "The platform marks it as sensitive.",
};

const handle = (row) => (row.author ? `@${row.author}` : row.author_id ? `Account ${row.author_id}` : "Unknown author");
const accountLink = (row) => link("a", accountAddress(accountOf(row)), element("bdi", {}, handle(row)));
const withoutScheme = (url) => url.replace(/^https?:\/\/(www\.)?/i, "");

function linkInText({ 0: written, groups: { url, mention, hashtag } }, { platform, mentions }) {
  if (url) return [outsideLink("url", url, withoutScheme(url))];
  if (hashtag) return [link("a", fresh("posts", { where: `#${hashtag}` }), written)];
  const name = platform === "x" ? mention.match(/\w+/)[0] : mention;
  const withServer = mentions?.find((each) => each.startsWith(`${name.toLowerCase()}@`)); // Mastodon's text omits it
  return [link("a", accountAddress(withServer ?? name), `@${name}`), mention.slice(name.length)];
}

// A link has a direction of its own, so the browser takes the text's direction from the words around it.
function linkedText(className, text, post = {}) {
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(IN_TEXT)) {
    const [made, rest] = linkInText(found, post);
    made.dir = "auto";
    parts.push(text.slice(end, found.index), made, rest);
    end = found.index + found[0].length;
  }
  const dir = RIGHT_TO_LEFT.test(post.lang ?? "") ? "rtl" : "auto";
  return element(`p.${className}`, { dir, lang: post.lang ?? "" }, ...parts, text.slice(end));
}

const heldAddress = (file) => file.data ?? (state.server && file.sha256 && `${state.root}media/${file.sha256}`);

// Profile pictures are not held, so an account is shown by its initial.
function avatar(name) {
  const initial = (name ?? "").match(/[\p{L}\p{N}]/u)?.[0] ?? "?";
  return element("span.avatar", { ariaHidden: "true" }, initial.toUpperCase());
}

function attachment(file) {
  const src = heldAddress(file);
  const description = file.alt && element("figcaption", { dir: "auto" }, element("span.mark", {}, "alt"), file.alt);
  if (!src) {
    const label = `${capital(file.kind)}, ${file.sha256 ? "held in the archive" : "not held"}`;
    return element("figure.absent", {}, outsideLink("url", file.url, label), description);
  }
  const player = { src, controls: true, preload: "metadata", ariaLabel: file.alt ?? capital(file.kind) };
  const shown = {
    picture: () => link("a", state.server && src, element("img", { src, alt: file.alt ?? "Picture, not described" })),
    video: () => element("video", player),
    sound: () => element("audio", player),
    file: () => link("a.download", src, "A held file that cannot be shown"),
  };
  return element("figure", {}, shown[file.kind](), description);
}

// Each choice ends with its number of votes, if the source gives them.
function poll(choices) {
  const counted = choices.map((choice) => choice.match(/^(.*): (\d+)$/s));
  const total = counted.every(Boolean) ? counted.reduce((sum, [, , votes]) => sum + Number(votes), 0) : null;
  const item = (choice, index) => {
    if (total === null) return element("li", {}, element("bdi", {}, choice));
    const [, label, votes] = counted[index];
    const share = total ? votes / total : 0;
    const bar = element("span.share", { style: { width: percent(share, 1) } });
    return element("li", {}, bar, element("bdi", {}, label), element("span", {}, percent(share)));
  };
  const caption = note(total === null ? "Poll" : plural(total, "vote"));
  return element("div.poll", {}, element("ol", {}, ...choices.map(item)), caption);
}

// The title of the post's link card, and those of its links that the text does not show.
function linkCard(post) {
  const isShown = (url) => post.text?.includes(url) || (post.quote_of_id && url.includes(post.quote_of_id));
  const urls = (post.urls ?? []).filter((url) => !isShown(url));
  if (!urls.length && !post.card_title) return null;
  const title = post.card_title && element("p", { dir: "auto" }, post.card_title);
  return element("div.card", {}, title, ...urls.map((url) => outsideLink("url", url, withoutScheme(url))));
}

function marks(post) {
  const applies = {
    deleted: post.deleted,
    edited: post.later_version,
    "later version": post.edit_of_id && post.edit_of_id !== post.id,
    "only embedded": !post.collected,
    "text cut short": post.text_cut,
    sensitive: post.sensitive,
  };
  const mark = (name) => element(`span.mark.${name.replaceAll(" ", "-")}`, { title: MARKS[name] }, name);
  return Object.keys(MARKS).filter((name) => applies[name]).map(mark);
}

function labelLinks(post) {
  const label = (name) => link("a.mark.coded", fresh("posts", { where: operatorTerm("label", name) }), name);
  return (post.labels ?? []).map(label);
}

function timeLink(post) {
  const when = dateAndTime(post.created_at);
  return state.server ? link("a.when", postAddress(post.id), when) : outsideLink("when", post.url, when);
}

function postHead(post) {
  const name = post.author_name && element("bdi.name", {}, post.author_name);
  const author = link("a.author", accountAddress(accountOf(post)), name, element("bdi", {}, handle(post)));
  return element("div.meta", {}, avatar(post.author_name ?? post.author), author, ...marks(post), timeLink(post));
}

function postFoot(post) {
  const counts = [["replies", "reply"], ["retweets", "retweet"], ["quotes", "quote"], ["likes", "like"]]
    .filter(([name]) => post[name])
    .map(([name, one]) => element("span", {}, plural(post[name], one, name)));
  const among = post.retweets_here && element("span", {}, `${plural(post.retweets_here, "retweet")} among these posts`);
  const parts = [...counts, among, post.place && element("bdi", {}, post.place), ...labelLinks(post)].filter(Boolean);
  return parts.length && element("div.meta.foot", {}, ...parts);
}

function replyLine(post) {
  const whom = post.reply_to_author ? `@${post.reply_to_author}` : "a post";
  const parent = link("a", post.reply_to_id && postAddress(post.reply_to_id), element("bdi", {}, whom));
  return note("Replying to ", parent);
}

// A post that another names, but that the archive lacks or does not show. Its retweets may still give its text.
function absentPost(post) {
  const { id, absent, author, text } = post;
  const reason = absent === "deleted" ? "This post was deleted, and is not shown." : "This post is not in the archive.";
  const mark = element(`span.mark.${absent}`, {}, absent);
  return element(
    "article.post.absent",
    {},
    element("div.meta", {}, mark, reason, link("a.when", postAddress(id), id)),
    text && note("Its retweets give this text", ...(author ? [", by ", accountLink(post)] : []), ":"),
    text && linkedText("text", text),
    postFoot(post),
  );
}

// A retweet has its original's text and author, but not its time.
function unheldOriginal(retweet) {
  const author = { author: retweet.retweet_of_author, author_id: null, author_name: null };
  const card = postCard({ ...retweet, ...author, kind: "original", labels: [] });
  card.querySelectorAll(":scope > .meta > :is(.when, .mark)").forEach((part) => part.remove());
  return card;
}

function retweetCard(post) {
  const card = post.retweeted ? postCard(post.retweeted) : unheldOriginal(post);
  const who = element("span", {}, accountLink(post), " retweeted");
  // The marks about the text are the original's, and its own card has them.
  const ownMarks = marks(post.retweeted ? { ...post, text_cut: false, sensitive: false } : post);
  card.prepend(element("div.meta.retweeter", {}, who, ...ownMarks, ...labelLinks(post), timeLink(post)));
  return card;
}

function postCard(post, { showsParent = true } = {}) {
  if (post.absent) return absentPost(post);
  if (post.kind === "retweet") return retweetCard(post);
  const text = post.text == null ? note("No source has this post's text.") : linkedText("text", post.text, post);
  const communityNote = post.community_note && linkedText("text", post.community_note);
  return element(
    "article.post",
    {},
    postHead(post),
    showsParent && (post.reply_to_id || post.reply_to_author) && replyLine(post),
    text,
    post.files.length && element("div.files", {}, ...post.files.map(attachment)),
    ...post.other_alt_texts.map((alt) => note(element("span.mark", {}, "alt"), element("bdi", {}, alt))),
    post.poll?.length && poll(post.poll),
    linkCard(post),
    post.article && element("div.article", {}, linkedText("text", post.article, post)),
    post.quoted && element("blockquote", {}, postCard(post.quoted)),
    communityNote && element("aside.community-note", {}, element("h3", {}, "Community Note"), communityNote),
    postFoot(post),
  );
}

const postList = (posts) => element("ol.posts", {}, ...posts.map((post) => element("li", {}, postCard(post))));
