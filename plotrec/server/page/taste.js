// The view in which a visitor finds items, rates them, and gets a list.
import { ask, can, described, look } from "./api.js";
import { button, byId, card, list, nameOf, quiet } from "./elements.js";
import { asRatings, readHistory, writeHistory } from "./history.js";
import { showLists } from "./lists.js";
import { fill, fillWithRows } from "./places.js";
import { rater } from "./rater.js";

const phone = matchMedia("(width < 46rem)");
const names = new Map();
const mine = byId("mine");
let history;

export function startTaste() {
  phone.onchange = () => (mine.open = !phone.matches); // as when a phone is turned
  phone.onchange();
  byId("query").oninput = search;
  byId("by-description")?.addEventListener("change", search);
  byId("search-form").onsubmit = (event) => event.preventDefault();
  addEventListener("storage", restore); // another tab has changed the history
  search();
  restore();
}

function restore() {
  fill(byId("for-me"), async () => {
    const stored = readHistory();
    const rows = await described([...stored.keys()].map((item) => ({ item })));
    history = new Map(rows.map((row) => [row.item, stored.get(row.item)]));
    for (const row of rows) names.set(row.item, nameOf(row));
    showHistory();
    return [];
  });
}

function search() {
  const text = byId("query").value.trim();
  const byDescription = byId("by-description")?.checked;
  byId("query-label").textContent = byDescription ? "Describe a story" : `Search by ${can("titles") ? "title or " : ""}id`;
  if (!text) return fill(byId("found"), async () => []);
  fillWithRows(
    byId("found"),
    5,
    async (n) => (byDescription ? described(await ask("similar", { plot: text, n })) : look("search", { q: text, n })),
    (rows) => {
      for (const row of rows) names.set(row.item, nameOf(row));
      return [rows.length ? list(rows.map((row) => toRate(row.item, ""))) : quiet("Nothing matches.")];
    },
  );
}

function toRate(item, aside) {
  const control = rater(names.get(item), (rating) => rate(item, rating));
  control.show(history?.get(item));
  const node = card(names.get(item), aside, control);
  node.dataset.item = item;
  return node;
}

function rate(item, rating) {
  history ??= readHistory();
  if (history.get(item) === rating) return;
  if (rating === undefined) history.delete(item);
  else history.set(item, rating);
  writeHistory(history);
  showHistory();
  if (phone.matches) {
    // What was found would keep the list out of view.
    byId("query").value = "";
    search();
  }
}

// The rows that stay are not made again, so that the keyboard keeps its place.
function showHistory() {
  const rows = mine.querySelector("ul");
  for (const row of [...rows.children]) if (!history.has(row.dataset.item)) row.remove();
  const shown = new Set([...rows.children].map((row) => row.dataset.item));
  for (const item of history.keys()) if (!shown.has(item)) rows.prepend(toRate(item, remover(item)));
  for (const row of document.querySelectorAll("[data-item]")) row.querySelector(".rater").show(history.get(row.dataset.item));
  mine.querySelector("summary").textContent = `Your ${can("ratings") ? "ratings" : "history"}: ${history.size || "none yet"}`;
  showLists({ ratings: asRatings(history) }, history.size ? "Recommended for you" : "To begin with", byId("for-me"), byId("new-for-me"));
}

function remover(item) {
  return button("Remove", { class: "link", "aria-label": `Remove ${names.get(item)}` }, () => {
    rate(item, undefined);
    mine.querySelector("summary").focus();
  });
}
