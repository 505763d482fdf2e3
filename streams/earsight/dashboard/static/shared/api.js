// The gateway's public API, and the token that opens it.

import { query } from "./address.js";

const TOKEN = "earsight-token";
const TIMEOUT_MS = 30_000;
const RECONNECT_MS = 2000;
const underWay = new Map();

export const gatewayUrl = new URL(".", location).href.replace(/\/$/, "");
export const token = () => localStorage.getItem(TOKEN);
export const keepToken = (secret) => localStorage.setItem(TOKEN, secret);
export const dropToken = () => localStorage.removeItem(TOKEN);

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  const secret = token();
  const headers = { Authorization: `Bearer ${encodeURIComponent(secret)}`, "Content-Type": "application/json" };
  const response = await fetch(`api/v1/${path}`, {
    headers,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...options,
  }).catch(() => {
    throw new ApiError(0, "Earsight is not answering.");
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === token()) dispatchEvent(new Event("tokenrefused"));
  const body = await response.json().catch(() => ({}));
  throw new ApiError(response.status, body.error ?? `Earsight answered with error ${response.status}.`);
}

const json = (path, options) => request(path, options).then((response) => response.json());

/** Views that ask for the same thing at once share one request. */
export function get(route, params = {}) {
  const path = route + query(params);
  const key = `${token()} ${path}`;
  if (!underWay.has(key))
    underWay.set(
      key,
      json(path).finally(() => underWay.delete(key)),
    );
  return underWay.get(key);
}

export const post = (route, body) => json(route, { method: "POST", body: JSON.stringify(body) });

/** Hear of changes until `signal` aborts, connecting again whenever the feed breaks. */
export async function followFeed(signal, onConnected, onChange) {
  while (!signal.aborted) {
    try {
      const reader = (await request("feed", { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
      onConnected(true);
      for (let rest = "", read; !(read = await reader.read()).done;) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop();
        for (const line of lines) if (line.startsWith("data:")) onChange(JSON.parse(line.slice(5)));
      }
    } catch {
      // Reported below, as a feed that ends is.
    }
    if (!signal.aborted) onConnected(false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
