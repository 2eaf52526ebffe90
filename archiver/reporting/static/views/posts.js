// The matching posts, to be read, with facets that narrow them.

// A quote that is also a reply counts as a quote.
const KINDS = [
  ["Originals", "originals", "is:original"],
  ["Replies", "replies", "is:reply -is:quote"],
  ["Quotes", "quotes", "is:quote"],
  ["Retweets", "retweets", "is:retweet"],
];

function drawFacets(body, { kinds, hashtags, authors, languages, datasets, labels }) {
  const value = (label, count, term) => ({ label, count, href: narrowed(term) });
  const inDataset = ({ group, posts }) => value(group, posts, operatorTerm("in", group));
  const labelled = ({ label, value: given, posts }) => {
    const name = given == null ? label : `${label}=${given}`;
    return value(name, posts, operatorTerm("label", name));
  };
  const facets = {
    Kind: KINDS.map(([label, column, term]) => value(label, kinds[column], term)),
    Hashtag: hashtags.map((row) => value(`#${row.hashtag}`, row.posts, hashtagTerm(row.hashtag))),
    Author: authors.map((row) => value(handle(row), row.posts, authorTerm(row))),
    Language: languages.map((row) => value(languageName(row.lang), row.posts, `lang:${row.lang ?? "und"}`)),
    Dataset: datasets.map(inDataset),
    Label: labels.map(labelled),
  };
  for (const [name, values] of Object.entries(facets)) {
    const found = values.filter((each) => each.count);
    if (found.length) body.append(element("div.facet", {}, element("h3", {}, name), ranking(found)));
  }
}

start(async () => {
  const matches = await showResults();
  if (!matches.posts) return noticeNoPosts(matches);
  await show("facets", drawFacets);
});
