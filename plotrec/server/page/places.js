// Places on the page that wait for the server.
import { Refusal } from "./api.js";
import { button, element } from "./elements.js";

const MOST_ROWS = 200; // the API's limit on `n`
const turns = new WeakMap();

// Fills a place with what `build` makes, unless a later request for that place has overtaken it.
// If the server fails, what was there stays, under a message and a way to try again.
export async function fill(place, build) {
  const turn = Symbol();
  turns.set(place, turn);
  place.setAttribute("aria-busy", true);
  const nodes = await build().catch((error) => {
    const problem = element("div", { class: "problem", role: "alert" }, error.message);
    if (error instanceof Refusal) return [problem];
    problem.append(button("Try again", {}, () => fill(place, build)));
    return [problem, ...[...place.childNodes].filter((node) => node.className !== "problem")];
  });
  if (turns.get(place) !== turn) return;
  place.replaceChildren(...nodes);
  place.removeAttribute("aria-busy");
}

// Fills a place with the first `n` rows that `rowsUpTo` gives, and a button for twice as many if there are more.
export function fillWithRows(place, n, rowsUpTo, show, most = MOST_ROWS) {
  async function showMore() {
    await fillWithRows(place, Math.min(2 * n, most), rowsUpTo, show, most);
    const first = place.querySelectorAll("li")[n];
    first?.setAttribute("tabindex", -1);
    first?.focus();
  }
  return fill(place, async () => {
    const rows = await rowsUpTo(Math.min(n + 1, most));
    const more = rows.length > n ? [button("Show more", { class: "more" }, showMore)] : [];
    return [...show(rows.slice(0, n)), ...more];
  });
}
