// Calls to the server.
import { fill, h } from "../viewer/dom.js";
import { withQuery } from "./route.js";

export const rememberToken = (token) => localStorage.setItem("cogkr token", token);

async function send(method, path, body) {
  const token = localStorage.getItem("cogkr token");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("the server does not answer; is `cogkr serve` still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const call = async (method, path, body) => (await send(method, path, body)).json();
export const get = (path, query = {}) => call("GET", withQuery(path, query));
export const post = (path, body) => call("POST", path, body);

export async function download(path, body) {
  const href = URL.createObjectURL(await (await send(body ? "POST" : "GET", path, body)).blob());
  h("a", { href, download: path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const message = (...content) => h("p.message", {}, content);
export const failure = (error) => h("p.message.error", { role: "alert" }, error.message);

/** Shows what a promise gives, or its error, in `element`, unless a later call for that element came first. */
export async function loadInto(element, promise, show) {
  element.awaited = promise;
  element.setAttribute("aria-busy", "true");
  try {
    const result = await promise;
    if (element.awaited === promise) show(result);
  } catch (error) {
    if (element.awaited === promise) fill(element, failure(error));
  }
  if (element.awaited === promise) element.removeAttribute("aria-busy");
}

/** Shows `content` now, in place of whatever `loadInto` was waiting for. */
export const showIn = (element, ...content) => loadInto(element, Promise.resolve(), () => fill(element, content));
