// A control that fits the model's scale: one button for clicks, one for each of a few levels, or else a slider.
import { can, model } from "./api.js";
import { asGiven, button, element } from "./elements.js";

const MOST_BUTTONS = 11;

// `rate` gets the rating, or nothing if it is taken back. The control's `show` displays one.
export function rater(name, rate) {
  const { low, high, step } = model.scale;
  const count = step ? Math.round((high - low) / step) + 1 : Infinity;
  let control;
  if (!can("ratings") || low === high) control = buttons([high], rate, () => "Add to history");
  else if (count > MOST_BUTTONS) control = slider(name, rate);
  else control = buttons(Array.from({ length: count }, (_, n) => Math.min(Number(asGiven(low + n * step)), high)), rate, asGiven);
  const group = element("div", { class: "rater", role: "group", "aria-label": `Rate ${name}` }, ...control.nodes);
  return Object.assign(group, { show: control.show });
}

function buttons(levels, rate, label) {
  const nodes = levels.map((level, n) => button(label(level), {}, () => rate(nodes[n].ariaPressed === "true" ? undefined : level)));
  return { nodes, show: (rating) => nodes.forEach((node, n) => (node.ariaPressed = levels[n] === rating)) };
}

function slider(name, rate) {
  const { low, high, step } = model.scale;
  const input = element("input", { type: "range", min: low, max: high, step: step || (high - low) / 100, "aria-label": name });
  const output = element("output", { class: "figure" });
  input.oninput = () => (output.value = asGiven(input.valueAsNumber));
  // A press on the handle where it stands changes nothing, and is a rating too.
  input.onchange = input.onclick = () => rate(input.valueAsNumber);
  function show(rating) {
    input.value = rating ?? (low + high) / 2;
    output.value = rating === undefined ? `${asGiven(low)}–${asGiven(high)}` : asGiven(rating);
  }
  return { nodes: [input, output], show };
}
