// The view of a user whom the model knows.
import { can, described, look, model, Refusal } from "./api.js";
import { asGiven, byId, card, figure, heading, list, nameOf } from "./elements.js";
import { showLists } from "./lists.js";
import { fillWithRows } from "./places.js";

const MOST_SHOWN = 5000; // the API's limit on items to describe

export function startUser() {
  byId("user-id").value = model.example_user;
  byId("user-form").onsubmit = (event) => {
    event.preventDefault();
    const user = byId("user-id").value.trim();
    showLists({ user }, `Recommended for user ${user}`, byId("for-user"), byId("new-for-user"));
    showHistory(user);
  };
}

function showHistory(user) {
  let rated = [];
  async function rowsUpTo(n) {
    // Of an unknown user, the list's own message is enough.
    rated = await look("ratings", { user }).catch((error) => (error instanceof Refusal ? [] : Promise.reject(error)));
    return described(rated.slice(0, n));
  }
  function show(rows) {
    const title = `User ${user} ${can("ratings") ? "rated" : "used"} ${rated.length.toLocaleString()}${can("ratings") ? ", best first" : ""}`;
    const cards = rows.map((row) => card(nameOf(row), can("ratings") ? figure(`rated ${asGiven(row.rating)}`) : ""));
    return rows.length ? [heading(title), list(cards)] : [];
  }
  fillWithRows(byId("history"), 8, rowsUpTo, show, MOST_SHOWN);
}
