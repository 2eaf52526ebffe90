// The tabs and the filter, at the top of every live page.

const TABS = [
  ["overview", "", "Overview"],
  ["posts", "posts", "Posts"],
  ["compare", "compare", "Compare"],
  ["network", "network", "Network"],
  ["coordination", "coordination", "Coordination"],
  ["coding", "coding", "Coding"],
];

function showTabs() {
  const tab = ([name, path, text]) =>
    element("a", { href: address(path), ariaCurrent: name === state.page ? "page" : null }, text);
  find("#tabs").append(...TABS.filter(([name]) => name !== "coding" || state.server.coder).map(tab));
  find("#home").href = fresh("");
}

function offer(select, values) {
  select.append(...[...new Set(values.filter(Boolean))].map((value) => element("option", { value }, value)));
}

// Fills a form from the address, and makes it go to `destination(values)`. It is filled again after Back, when the
// browser would otherwise show what was last typed.
function bind(form, destination, defaults = {}) {
  const fields = [...form.elements].filter((field) => field.name);
  const fill = () => fields.forEach((field) => (field.value = state.view[field.name] ?? defaults[field.name] ?? ""));
  fill();
  addEventListener("pageshow", ({ persisted }) => persisted && fill());
  form.onsubmit = (event) => {
    event.preventDefault();
    location.assign(destination(Object.fromEntries(fields.map((field) => [field.name, field.value.trim()]))));
  };
}

// A search stays on the present page, except that from a post's or an account's page it goes to the list of posts.
function searchAddress(filter) {
  const isNewSearch = filter.where !== (state.view.where ?? "");
  const narrowsThePost = state.page === "post" && (filter.since || filter.until || filter.dataset);
  const leaves = narrowsThePost || (isNewSearch && ["post", "account"].includes(state.page));
  return leaves ? address("posts", filter) : here({ ...filter, interval: null, cluster: null });
}

function showControls() {
  const form = find("#search");
  const { since, until, tz, dataset } = form.elements;
  // A date picker cannot hold a year alone, or a time of day.
  for (const field of [since, until]) {
    if (!/^(\d{4}-\d\d-\d\d)?$/.test(state.view[field.name] ?? "")) field.type = "text";
  }
  offer(tz, ["UTC", state.view.tz, ...Intl.supportedValuesOf("timeZone")]);
  offer(dataset, [...state.server.datasets, state.view.dataset]);
  dataset.parentElement.hidden = dataset.length === 1;
  bind(form, searchAddress);
  for (const button of form.querySelectorAll("button[aria-controls]")) {
    button.onclick = () => {
      const isOpen = document.getElementById(button.getAttribute("aria-controls")).classList.toggle("open");
      button.ariaExpanded = String(isOpen);
    };
  }
  form.hidden = false;
  showTabs();
}
