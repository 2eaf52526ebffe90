// Labelling a sample, one post and one key press at a time.

const MOST_VALUES = 9; // one for each of the keys 1 to 9

// The values may be typed with the commas of any script. Labels ignore case, so each value is offered once.
const typed = (state.view.values ?? "").split(/[,，、،]/).map((value) => value.trim()).filter(Boolean);
const values = [...new Map(typed.map((value) => [value.toLowerCase(), value])).values()];

// `given` maps a post's id to the value that this coder has given it.
function code(body, posts, given) {
  if (!posts.length) return body.append(blank("No posts match, so there is nothing to label."));
  const nextUnlabelled = (from) => {
    const ahead = posts.findIndex((post, index) => index >= from && !given.has(post.id));
    return ahead >= 0 ? ahead : posts.findIndex((post) => !given.has(post.id));
  };
  let position = Math.max(0, nextUnlabelled(0));
  let isSaving = false;
  const progress = element("progress", { max: posts.length, ariaLabel: "Posts labelled" });
  const stage = element("div.stage");

  // The next post is shown only once the label is stored, so no key press is lost or lands on a post not yet seen.
  async function save(value) {
    if (isSaving) return;
    isSaving = true;
    const { id } = posts[position];
    const request = { method: "POST", headers: { "Content-Type": "application/json" } };
    try {
      await ask(`${state.root}api/label`, { ...request, body: JSON.stringify({ id, label: state.view.label, value }) });
      if (value === null) given.delete(id);
      else given.set(id, value);
      isSaving = false;
      move(value === null || nextUnlabelled(0) < 0 ? position : nextUnlabelled(position));
    } catch (error) {
      isSaving = false;
      stage.prepend(failure(new Error(`The label was not saved. ${error.message}`)));
    }
  }

  function move(to) {
    if (isSaving) return;
    position = Math.min(posts.length - 1, Math.max(0, to));
    const isDone = given.size === posts.length;
    find("#position").textContent = `Post ${number(position + 1)} of ${number(posts.length)}`;
    find("#done").textContent = `${isDone ? "All " : ""}${number(given.size)} labelled by ${state.server.coder}`;
    progress.value = given.size;
    const chosen = given.get(posts[position].id)?.toLowerCase();
    valueButtons.forEach((button, at) => (button.ariaPressed = String(chosen === values[at].toLowerCase())));
    stage.replaceChildren(postCard(posts[position]));
  }

  const actions = new Map();
  const button = (key, sign, text, action) => {
    actions.set(key, action);
    return element("button.quiet", { onclick: action, ariaKeyShortcuts: key }, element("kbd", {}, sign), text);
  };
  const valueButtons = values.map((value, at) => button(`${at + 1}`, `${at + 1}`, value, () => save(value)));
  const otherButtons = [
    button("0", "0", "Clear", () => save(null)),
    button("ArrowLeft", "←", "Back", () => move(position - 1)),
    button("ArrowRight", "→", "Skip", () => move(position + 1)),
  ];
  addEventListener("keydown", (event) => {
    const isForUs = !event.target.closest("input, select, video") && !(event.ctrlKey || event.metaKey || event.altKey);
    if (isForUs && !event.repeat) actions.get(event.key)?.();
  });
  const keys = element("div.keys", {}, element("div", {}, ...valueButtons), element("div", {}, ...otherButtons));
  body.append(progress, keys, stage);
  move(position);
  find("#position").focus({ preventScroll: true });
}

start(async () => {
  if (!state.server.coder) {
    const command = element("code", {}, "archive serve --coder NAME");
    return notice("This server only reads", element("p", {}, "To label posts, start it as ", command, "."));
  }
  bind(find("#scheme"), here, { size: 100, seed: 0 });
  const body = find("#sample .body");
  if (!state.view.label || !values.length) {
    return body.append(blank("Name a label and its values. The sample is drawn from the posts that match the search."));
  }
  if (values.length > MOST_VALUES) return body.append(blank(`Give at most ${MOST_VALUES} values, one for each key.`));
  find("#sample .head").append(downloadLink("sample"));
  const load = () => Promise.all([have("sample"), ask(dataAddress("api/labels"))]);
  await show("sample", (into, [posts, given]) => code(into, posts, new Map(Object.entries(given))), load);
  if (state.data.sample) warn((await have("coverage")).remarks);
});
