// A page is made of panels. Each is a <section> that is drawn from the data of the same name. That data either came
// with the page or is fetched from the server.

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server is not answering. Start it again, and reload this page.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server failed (HTTP ${response.status}). Reload this page.`);
  return answer;
}

const requests = new Map();

// The data with this name. It is fetched once at most.
async function have(name) {
  if (name in state.data) return state.data[name];
  if (!requests.has(name)) requests.set(name, ask(dataAddress(`api/panel/${name}`)));
  return (state.data[name] = await requests.get(name));
}

// `draw` fills the panel's body from its data. A panel that fails says why, and the others are still drawn.
async function show(name, draw, load = () => have(name)) {
  const section = document.getElementById(name);
  const body = section.querySelector(".body");
  section.ariaBusy = "true";
  const settle = () => {
    section.ariaBusy = "false";
    body.replaceChildren();
  };
  try {
    const data = await load();
    settle();
    draw(body, data, section);
  } catch (error) {
    settle();
    body.append(failure(error));
  }
}

// Says in a panel's heading how many rows it shows, and of how many.
function sayShown(section, shown, total) {
  section.querySelector(".shown").textContent = `${number(shown)} of ${number(total)}`;
}

// The same for the top of a ranking. A report knows its total, and a live page has the CSV of all its rows instead.
function sayRanked(section, shown) {
  const total = state.totals?.[section.id];
  if (total) sayShown(section, shown, total);
  else if (shown) section.querySelector(".shown").textContent = `Top ${shown}`;
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function downloadLink(name, text = "CSV", changes = {}) {
  const href = dataAddress(`download/${name}.csv`, changes);
  return element("a.download", { href, title: "Every row of this panel's query" }, text);
}

// A link for each value of one URL parameter. The present value is marked.
function choiceLinks(name, choices, present, changes = {}) {
  const choice = (value) => {
    const ariaCurrent = value === present ? "true" : null;
    return element("a", { href: here({ [name]: value, ...changes }), ariaCurrent }, value);
  };
  return choices.map(choice);
}

// Shows the remarks that the command line would print beside the same answer.
function warn(remarks) {
  const list = find("#warnings");
  const said = new Set([...list.children].map((item) => item.textContent));
  list.append(...remarks.filter((remark) => !said.has(remark)).map((remark) => element("li", {}, remark)));
}

// Shows a message in place of all the panels.
function notice(heading, ...explanation) {
  find("main").hidden = true;
  find("#notice").hidden = false;
  find("#notice").replaceChildren(element("h2", {}, heading), ...explanation.filter(Boolean));
}

function refuse(message) {
  const [sentence, ...pointer] = message.split("\n");
  const place = pointer.length && element("pre", {}, pointer.join("\n"));
  notice("That cannot be shown", element("p", {}, sentence), place, showAllLink());
}

const showAllLink = () => state.server && location.search && element("p", {}, link("a", fresh(""), "Show all posts"));

function filterInWords() {
  const { where, match, since, until, dataset, ids, authors, include_deleted, include_embedded } = state.view;
  const parts = [
    where && `matching ${where}`,
    dataset && `in ${dataset}`,
    match && `with ${typeof match === "string" ? match : JSON.stringify(match)}`,
    ids && "from a list of posts",
    authors && "by a list of accounts",
    since && `since ${since}`,
    until && `before ${until}`,
    include_deleted && "deleted posts included",
    include_embedded && "embedded posts included",
  ];
  return parts.filter(Boolean).join(", ");
}

function noticeNoPosts({ deleted_left_out: deleted }, ...advice) {
  const leftOut = deleted ? ` ${plural(deleted, "deleted post")} left out.` : "";
  if (filterInWords()) {
    const explanation = element("p", {}, `There are no posts ${filterInWords()}.${leftOut}`);
    return notice("No posts match", explanation, ...advice, showAllLink());
  }
  const command = element("code", {}, state.server?.import_command ?? "archive import FILE");
  notice("No posts yet", element("p", {}, "Add some with ", command, `.${leftOut}`), ...advice);
  if (state.server) reloadOnChange();
}

async function reloadOnChange() {
  const version = () => ask(`${state.root}api/version`).catch(() => state.version);
  while ((await version()) === state.version) await pause(2000);
  location.reload();
}

// After Back or a reload, the panels arrive too late for the browser to restore the scroll position and the focus.
const focusable = () => [...document.querySelectorAll("main a[href], main button, main [tabindex]")];

function rememberPlace() {
  history.replaceState({ top: scrollY, focus: focusable().indexOf(document.activeElement) }, "");
}

async function returnToPlace() {
  if (!history.state) return;
  await Promise.allSettled([...document.images].map((picture) => picture.decode())); // each moves what is below it
  if (scrollY) return;
  focusable()[history.state.focus]?.focus({ preventScroll: true });
  scrollTo(0, history.state.top);
}

// Each view's script ends by calling this with the function that draws it.
async function start(draw) {
  try {
    if (state.server) {
      history.scrollRestoration = "manual";
      showControls();
      for (const section of document.querySelectorAll("section[data-download]")) {
        section.querySelector(".head").append(downloadLink(section.dataset.download || section.id));
      }
    }
    find("#caption").textContent = filterInWords();
    if (state.error) refuse(state.error);
    else await draw();
  } catch (error) {
    refuse(error.message);
  }
  if (state.server) {
    await returnToPlace();
    for (const leaving of ["scrollend", "click", "beforeunload"]) addEventListener(leaving, rememberPlace);
  }
  document.body.dataset.ready = "true";
}
