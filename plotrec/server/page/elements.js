// Small pieces of the page. Titles and plots only ever become text nodes.
import { model } from "./api.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const button = (text, attributes, onclick) => Object.assign(element("button", attributes, text), { onclick });
export const heading = (text) => element("h2", {}, text);
export const quiet = (text, tag = "p") => element(tag, { class: "quiet" }, text);
export const figure = (text) => element("span", { class: "figure" }, text);
export const line = (left, right) => element("div", { class: "line" }, element("span", {}, left), right);
export const card = (name, aside, ...rest) => element("li", {}, line(name, aside), ...rest);
export const list = (cards) => element("ul", {}, ...cards);

export function nameOf({ item, title, year }) {
  const name = title || (item.includes(" ") ? item : `Item ${item}`);
  return year && !name.includes(`(${year})`) ? `${name} (${year})` : name;
}

// A rating as it was given, without the noise of single precision.
export const asGiven = (rating) => String(Number(rating.toPrecision(6)));

// An estimate, to between a tenth and a hundredth of the scale, or with `more` digits.
export function onScale(rating, more = 0) {
  const digits = 1 - Math.floor(Math.log10(model.scale.high - model.scale.low || 1));
  return rating.toFixed(Math.max(digits + more, 0));
}

export const signed = (change) => `${change < 0 ? "−" : "+"}${onScale(Math.abs(change), 1)}`;
