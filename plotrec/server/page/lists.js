// A user's recommendations, with the model's reasons. `who` is `{ user }` or `{ ratings }`.
import { ask, can, described } from "./api.js";
import { asGiven, button, card, element, figure, heading, line, list, nameOf, onScale, quiet, signed } from "./elements.js";
import { fill, fillWithRows } from "./places.js";

const NOTABLE = 0.01; // an effect on the log of a list's score

export function showLists(who, title, place, placeForNew) {
  const key = can("stars") ? [quiet("★ is the predicted rating.")] : [];
  const cards = (rows) => list(rows.map((row) => recommendation(who, row)));
  fillWithRows(
    place,
    12,
    async (n) => described(await ask("recommend", { ...who, n, reasons: true })),
    (rows) => [heading(title), ...key, rows.length ? cards(rows) : quiet("Nothing is left to recommend.")],
  );
  if (!placeForNew) return;
  fillWithRows(
    placeForNew,
    3,
    async (n) => (await described(await ask("recommend", { ...who, n, reasons: true, new_share: 1 }))).filter((row) => !row.ratings),
    (rows) => (rows.length ? [heading("New titles"), quiet("The model has no events for these, and goes by their content."), cards(rows)] : []),
  );
}

function recommendation(who, row) {
  const stars = row.prediction === null ? "" : figure(`★ ${onScale(row.prediction)}`);
  const why = element("div", { class: "quiet", hidden: "" });
  const toggle = button("Why?", { class: "link", "aria-expanded": false, "aria-label": `Why ${nameOf(row)}?` }, () => {
    why.hidden = !why.hidden;
    toggle.ariaExpanded = !why.hidden;
    if (!why.hidden) fill(why, () => explanation(who, row.item));
  });
  return card(nameOf(row), stars, line(quiet(row.reason, "span"), can("explanations") ? toggle : ""), why);
}

async function explanation(who, item) {
  const { causes, parts, prediction } = await ask("explain", { ...who, item, phrases: false });
  const moves = (await described(causes.filter((row) => Math.abs(row.effect) >= NOTABLE))).map((row) => {
    const percent = Math.round(100 * Math.expm1(row.effect));
    const name = row.rating === null ? nameOf(row) : `${nameOf(row)}, rated ${asGiven(row.rating)}`;
    return line(name, figure(`${percent < 0 ? "−" : "+"}${Math.abs(percent)}%`));
  });
  const sums = parts.map(({ part, value }, n) => line(part, figure(n ? signed(value) : onScale(value, 1))));
  const under = (title, lines) => (lines.length ? [element("h3", {}, title), ...lines] : []);
  const nodes = [...under("What moves its score in the list", moves), ...under(`How ${onScale(prediction ?? 0)} adds up`, sums)];
  return nodes.length ? nodes : [quiet("Nothing in the history moves it much.")];
}
