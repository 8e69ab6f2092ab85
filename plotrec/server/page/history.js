// The visitor's own ratings or clicks, oldest first. They stay in this browser.
import { can, model } from "./api.js";

const key = () => `plotrec ${model.data} ${model.scale.low} ${model.scale.high}`;

export const readHistory = () => new Map(JSON.parse(localStorage.getItem(key())));
export const writeHistory = (history) => localStorage.setItem(key(), JSON.stringify([...history]));

// As the API takes it. The order counts, and a plain object would sort the ids that look like numbers.
export function asRatings(history) {
  const items = [...history.keys()];
  return can("ratings") ? new Proxy(Object.fromEntries(history), { ownKeys: () => items }) : items;
}
