// The server's API. All that the page says of an item comes from here.

// The request itself is at fault, so sending it again would not help.
export class Refusal extends Error {}

export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = await reply.json().catch(() => null);
  if (reply.ok && answer) return answer;
  if (reply.status < 500 && answer?.detail) throw new Refusal(answer.detail);
  throw new Error(reply.status === 503 ? "The server is busy." : `The server did not answer properly (status ${reply.status}).`);
}

export const look = (path, fields) => ask(`${path}?${new URLSearchParams(fields)}`);

// The rows, each with its item's title, year and count of ratings. One whose item the model no longer has is left out.
export async function described(rows) {
  const details = await ask("items", { items: rows.map((row) => row.item) });
  const byItem = new Map(details.map((row) => [row.item, row]));
  return rows.filter((row) => byItem.has(row.item)).map((row) => ({ ...row, ...byItem.get(row.item) }));
}

// What `/health` said when the page opened.
export const model = {};
export const can = (ability) => model.abilities.includes(ability);
