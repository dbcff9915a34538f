// Calls to the server, and where the page is. The token is part of the page's own path.

import { t } from "./text.js";

/** The view, its parameters and the project, all of which live in the address. */
export function place() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view: view || "now", parameters: new URLSearchParams(query) };
}

/** A link to a view of the same project. @param {string} view @param {Record<string, string | number>} [parameters] */
export function to(view, parameters = {}) {
  const all = Object.entries({ project: place().parameters.get("project") ?? "", ...parameters });
  const query = String(
    new URLSearchParams(all.filter(([, value]) => value !== "").map(([key, value]) => [key, String(value)])),
  );
  return `#${view}${query && `?${query}`}`;
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {object} [fields]
 * @returns {Promise<Calls[Name]>}
 */
export async function call(name, fields = {}) {
  const body = JSON.stringify({ call: name, project: place().parameters.get("project"), ...fields });
  const response = await fetch("api", { method: "POST", headers: { "content-type": "application/json" }, body }).catch(
    () => null,
  );
  if (!response || response.status === 403)
    throw new Error(t("The server has stopped. Run `codex-peek dashboard` again and open its new address."));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Does something, and has the view drawn again. @param {keyof Calls} name @param {object} [fields] */
export async function act(name, fields) {
  await call(name, fields);
  dispatchEvent(new Event("refresh"));
}
