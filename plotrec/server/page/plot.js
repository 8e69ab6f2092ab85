// The view that judges a plot which nobody has rated.
import { ask, described, model } from "./api.js";
import { asGiven, byId, card, element, figure, heading, list, nameOf, onScale, quiet, signed } from "./elements.js";
import { fill } from "./places.js";

export function startPlot() {
  byId("plot-form").onsubmit = (event) => {
    event.preventDefault();
    const plot = byId("story").value;
    fill(byId("for-plot"), () => reading(plot));
  };
}

async function reading(plot) {
  const [alike, phrases, [audience]] = await Promise.all([
    ask("similar", { plot, n: 6 }).then(described),
    ask("phrases", { plot }),
    ask("predict", { plot, n: 1 }),
  ]);
  const column = (title, key, cards) => (cards.length ? element("div", {}, heading(title), quiet(key), list(cards)) : "");
  return [
    element("h2", { class: "headline" }, "Predicted rating ", figure(`${onScale(audience.prediction)} of ${asGiven(model.scale.high)}`)),
    quiet(`The mean over all the model's users. One user's rating typically lies ${onScale(audience.std)} from it.`),
    element(
      "div",
      { class: "columns" },
      column("Phrases that count", "What each adds to the rating.", phrases.map((row) => card(`“${row.phrase}”`, figure(signed(row.effect))))),
      column("It resembles", "Similarity: 0 is unrelated, and 1 about the same.", alike.map((row) => card(nameOf(row), figure(row.similarity.toFixed(2))))),
    ),
  ];
}
