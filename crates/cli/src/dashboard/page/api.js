// Calls to the server, and the routes of the page. The access token is part of the page's own path,
// so the relative address of a call carries it too.

import { t } from "./text.js";

/** Reads the view and its parameters, which include the project, from the address. */
export function currentRoute() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view: view || "now", parameters: new URLSearchParams(query) };
}

/**
 * A link to a view of the same project.
 * @param {string} view
 * @param {Record<string, string | number>} [parameters]
 */
export function linkTo(view, parameters = {}) {
  const project = currentRoute().parameters.get("project") ?? "";
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries({ project, ...parameters })) {
    if (value !== "") query.append(key, String(value));
  }

  const text = query.toString();
  return text ? `#${view}?${text}` : `#${view}`;
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Fields[Name]} [fields]
 * @returns {Promise<Calls[Name]>}
 */
export async function call(name, fields = /** @type {Fields[Name]} */ ({})) {
  const project = currentRoute().parameters.get("project");
  const body = JSON.stringify({ call: name, project, ...fields });
  const request = { method: "POST", headers: { "content-type": "application/json" }, body };
  const response = await fetch("api", request).catch(() => null);

  // A 403 means that a new server, with another token, now listens on this port.
  if (!response || response.status === 403) {
    throw new Error(t("The server has stopped. Run `codex-peek dashboard` again and open its new address."));
  }

  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * Makes a call that changes something, then redraws the page.
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Fields[Name]} [fields]
 */
export async function callAndRefresh(name, fields) {
  await call(name, fields);
  dispatchEvent(new Event("refresh"));
}
