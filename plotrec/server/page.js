// Titles and plots only ever become text nodes.
const byId = (id) => document.getElementById(id);
const ratings = new Map();
const titles = new Map();

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, options);
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.detail);
  return answer;
}

// Fills a place with what `build` makes, unless a later request for that place has overtaken it.
const turns = new Map();
async function fill(id, build) {
  const turn = Symbol();
  turns.set(id, turn);
  byId(id).setAttribute("aria-busy", true);
  const [nodes, problem] = await build().then((made) => [made, ""], (error) => [[], error.message]);
  if (turns.get(id) !== turn) return;
  byId(id).replaceChildren(...nodes);
  byId(id).removeAttribute("aria-busy");
  byId("problem").textContent = problem;
}

const nameOf = (row) => row.title || `Item ${row.item}`;
const short = (number) => String(Number(number.toPrecision(4)));
const quiet = (text, tag = "div") => element(tag, { class: "quiet" }, text);
const group = (heading, cards) => element("div", {}, element("h2", {}, heading), element("ul", {}, ...cards));
const card = (name, figure, ...rest) =>
  element("li", {}, element("div", { class: "line" }, element("span", {}, name), element("span", { class: "figure" }, figure)), ...rest);

function levels({ low, high, step }) {
  const count = step && (high - low) / step <= 10 ? Math.round((high - low) / step) : 4;
  return [...new Set(Array.from({ length: count + 1 }, (_, n) => (n === count ? high : low + ((high - low) * n) / count)))];
}

function rater(row) {
  titles.set(row.item, nameOf(row));
  const buttons = levels(health.scale).map((level) => {
    const pressed = ratings.get(row.item) === level;
    const button = element("button", { "data-item": row.item, "data-level": level, "aria-pressed": pressed }, short(level));
    button.onclick = () => rate(row.item, level);
    return button;
  });
  return card(nameOf(row), "", element("div", { role: "group", "aria-label": `Rate ${nameOf(row)}` }, ...buttons));
}

// Pressing a rating again takes it back. Rows stay where they are, so that the keyboard keeps its place.
function rate(item, level) {
  if (ratings.get(item) === level) ratings.delete(item);
  else ratings.set(item, level);
  const mine = byId("mine");
  mine.querySelector("li.quiet")?.remove();
  if (![...mine.querySelectorAll("button")].some((button) => button.dataset.item === item)) {
    mine.append(rater({ item, title: titles.get(item) }));
  }
  for (const button of document.querySelectorAll("[data-level]")) {
    button.setAttribute("aria-pressed", ratings.get(button.dataset.item) === Number(button.dataset.level));
  }
  showMine();
}

const showMine = () => fill("for-me", () => recommendations({ ratings: Object.fromEntries(ratings) }));

async function recommendations(who) {
  const rows = await ask("recommend", { ...who, reasons: true, ...(health.has_genres ? { groups: 3 } : { n: 12 }) });
  const groups = new Map();
  rows.forEach((row) => {
    const heading = row.group ?? "Recommended";
    const stars = row.prediction === null ? "" : `★ ${row.prediction.toFixed(1)}`;
    groups.set(heading, [...(groups.get(heading) ?? []), card(nameOf(row), stars, quiet(row.reason))]);
  });
  return [...groups].map(([heading, cards]) => group(heading, cards));
}

async function reading(plot) {
  const alike = await ask("similar", { plot, n: 8 });
  const [phrases, [audience]] = await Promise.all([ask("phrases", { plot }), ask("predict", { plot, n: 1 })]);
  const effects = phrases.map((row) => card(`“${row.phrase}”`, `${row.effect > 0 ? "+" : ""}${row.effect.toFixed(2)}`));
  return [
    group("It resembles", alike.map((row) => card(nameOf(row), row.similarity.toFixed(2)))),
    group("Phrases that count", [card("The audience would give it", `★ ${audience.prediction.toFixed(1)}`), ...effects]),
  ];
}

async function historyOf(user) {
  const rated = await ask(`ratings?${new URLSearchParams({ user })}`);
  return [group(`The best of their ${rated.length} ratings`, rated.slice(0, 8).map((row) => card(nameOf(row), `★ ${short(row.rating)}`)))];
}

function showView() {
  const views = [...document.querySelectorAll("section")];
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    if (link.hash === `#${shown.dataset.view}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  byId("problem").textContent = "";
}

const health = await ask("health");
byId("about").textContent =
  `${health.model} on ${health.data}: ${health.users.toLocaleString()} users, ${health.items.toLocaleString()} items.` +
  (health.generated ? " This is generated data: the films and ratings are invented." : "");
byId("user-id").value = health.example_user;
byId("query").oninput = ({ target }) =>
  fill("found", async () => {
    if (!target.value.trim()) return [];
    const rows = await ask(`search?${new URLSearchParams({ q: target.value, n: 5 })}`);
    return rows.length ? rows.map(rater) : [quiet("No title matches.", "li")];
  });
byId("plot-form").onsubmit = (event) => {
  event.preventDefault();
  byId("for-plot").replaceChildren(quiet("Reading…", "p"));
  fill("for-plot", () => reading(byId("story").value));
};
byId("user-form").onsubmit = (event) => {
  event.preventDefault();
  const user = byId("user-id").value;
  fill("history", () => historyOf(user));
  fill("for-user", () => recommendations({ user }));
};
addEventListener("hashchange", showView);
showView();
showMine();
