// Asks what the model can do, and offers only that.
import { ask, can, model } from "./api.js";
import { byId } from "./elements.js";
import { fill } from "./places.js";
import { startPlot } from "./plot.js";
import { startTaste } from "./taste.js";
import { startUser } from "./user.js";

const STARTS = { taste: startTaste, plot: startPlot, user: startUser };
const views = () => [...document.querySelectorAll("section")];

function showView() {
  const shown = views().find((view) => `#${view.dataset.view}` === location.hash) ?? views()[0];
  for (const view of views()) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown.dataset.view}` ? "page" : null;
}

fill(byId("about"), async () => {
  Object.assign(model, await ask("health"));
  for (const part of document.querySelectorAll("[data-needs]")) if (!can(part.dataset.needs)) part.remove();
  for (const view of views()) STARTS[view.dataset.view]();
  document.querySelector("nav").hidden = false;
  addEventListener("hashchange", showView);
  showView();
  return [
    `${model.model} on ${model.data}: ${model.users.toLocaleString()} users, ${model.items.toLocaleString()} items.`,
    model.generated ? " This is generated data: the films and ratings are invented." : "",
  ];
});
