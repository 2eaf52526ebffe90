// A page of the matching posts, with its count, sort orders and links to the next page.

function pageLinks({ page, has_more: hasMore }) {
  const turn = (to, rel, text) => element("a.button", { href: here({ page: to > 1 ? to : null }), rel }, text);
  const links = [page > 1 && turn(page - 1, "prev", "Previous"), hasMore && turn(page + 1, "next", "Next")];
  return element("nav.pages", { ariaLabel: "Pages" }, ...links);
}

// Counting all the matches takes longer than finding the first, so the posts do not wait for it.
async function showResults() {
  await show("results", (body, results) => {
    find("#sorts").append(...choiceLinks("sort", results.sorts, results.sort));
    body.append(results.posts.length ? postList(results.posts) : blank("There are no posts here."), pageLinks(results));
  });
  const matches = await have("matches");
  const { first, posts = [] } = state.data.results ?? {};
  const isPart = posts.length && posts.length < matches.posts;
  const range = isPart ? `${number(first)}–${number(first + posts.length - 1)} of ` : "";
  find("#count").textContent = range + plural(matches.posts, "post");
  if (matches.deleted_left_out) find("#left-out").textContent = `${number(matches.deleted_left_out)} deleted left out`;
  warn(matches.remarks);
  return matches;
}
