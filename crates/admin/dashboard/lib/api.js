/** @file Calls the admin API. */

import { encodePath, queryString } from "./address.js";
import { currentSession, forgetSession } from "./session.js";

const PATIENCE_MS = 60_000;

/**
 * @param {string} route Below `/admin/`.
 * @param {import("./address.js").Query} [query]
 */
export function get(route, query = {}) {
  return request("GET", encodePath(route) + queryString(query));
}

/**
 * Changes something, and has every live part of the page catch up.
 * @param {string} method
 * @param {string} route
 * @param {object} [body]
 */
export async function change(method, route, body) {
  const reply = await request(method, encodePath(route), body);
  dispatchEvent(new Event("datachange"));
  return reply;
}

export function signOut() {
  return request("DELETE", "session").finally(forgetSession);
}

/**
 * Stands in for a thing that has been deleted, and lets every other failure through.
 * @param {any} error
 */
export function nullIfGone(error) {
  if (error.cause !== "not_found") throw error;
  return null;
}

/**
 * @param {string} method
 * @param {string} target
 * @param {object} [body]
 * @returns {Promise<any>} Fails with the API's message, and its code as the cause.
 */
async function request(method, target, body) {
  const headers = { "outlay-csrf": currentSession()?.csrf_token ?? "" };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(`admin/${target}`, options).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (reply.ok) return reply.status === 204 ? null : reply.json();
  if (reply.status === 401 && headers["outlay-csrf"] === currentSession()?.csrf_token) forgetSession();
  const failure = await reply.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The gateway answered ${reply.status}.`, { cause: failure?.error?.code });
}
