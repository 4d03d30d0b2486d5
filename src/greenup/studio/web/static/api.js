// Talking to the server. Every address is relative, so it carries the page's token.

/** An error whose message is for the user. */
export class Refusal extends Error {}

export const LOST =
  "The studio is not running, so nothing new is saved. Start it again and open its new address. " +
  "All earlier work is safe.";

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Refusal(LOST);
  });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

export async function api(method, path, body) {
  const options =
    body instanceof Blob
      ? { body }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await request(`api/${path}`, { method, ...options })).json();
}

/** Makes a function that runs tasks one after another, in the order given. */
export function inTurn() {
  let last = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}
