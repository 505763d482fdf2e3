// Parts of a page that load their own data and keep it current.

import { h, patch } from "./dom.js";

const REST_MS = 1000;
const AFTERGLOW_MS = 3000; // the gateway's view of a population may trail the notice of a change
const POLL_MS = 15_000; // a missed notice is not repeated

let paused = false;
const views = () => document.querySelectorAll("live-view");

/**
 * An element that shows `render(await load())`. It loads again after a change for which `follows(change)` is true,
 * when one of the address parameters in `uses` is set, and at least each `everyMs`. `missing(error)` renders a 404.
 */
export const live = (spec) => h("live-view", { spec, key: spec.key });

export const kinds =
  (...wanted) =>
  (change) =>
    wanted.includes(change.kind);

/** Changes that concern one person: their own, bulk ones, which name nobody, and new models. */
export const about = (kind, name) => (change) =>
  change.kind === "model" || (change.kind === kind && (!change.owners.length || change.owners.includes(name)));

export function notice(change) {
  for (const view of views()) if (!change || view.spec.follows?.(change)) view.stir();
}

export function setPaused(wanted) {
  paused = wanted;
  notice();
}

class LiveView extends HTMLElement {
  #loading = false;
  #askedAgain = false;
  #shown = false;
  #loadedAt = 0;
  #restUntil = 0;
  #stirredAt = -Infinity;
  #content = h("div.view", h("p.loading", { role: "status" }, "Loading…"));
  #trouble = h("div.trouble", { role: "alert" });

  connectedCallback() {
    if (this.firstChild) return;
    this.append(this.#content, this.#trouble);
    this.refresh();
  }

  stir() {
    this.#stirredAt = performance.now();
    this.refreshIfDue();
  }

  refreshIfDue() {
    const now = performance.now();
    if (paused || document.hidden || this.#loading || now < this.#restUntil) return;
    const stirred = this.#loadedAt < this.#stirredAt + AFTERGLOW_MS;
    if (stirred || now > this.#loadedAt + (this.spec.everyMs ?? POLL_MS)) this.refresh();
  }

  async refresh() {
    this.#askedAgain = this.#loading;
    if (this.#loading) return;
    this.#loading = true;
    this.#loadedAt = performance.now();
    try {
      const data = await this.spec.load();
      if (!this.#askedAgain) this.#show(this.spec.render(data));
    } catch (error) {
      if (!this.#askedAgain) this.#fail(error);
      if (!("status" in error)) reportError(error); // a fault of this page's, not an answer from the gateway
    }
    this.#loading = false;
    // The slower the answer, the longer the rest, so that open dashboards cannot swamp a busy server.
    this.#restUntil = this.#loadedAt + Math.max(this.spec.restMs ?? REST_MS, 4 * (performance.now() - this.#loadedAt));
    if (this.#askedAgain) this.refresh();
  }

  #show(children) {
    this.#shown = true;
    patch(this.#content, children);
    patch(this.#trouble, []);
  }

  #fail(error) {
    if (error.status === 404 && this.spec.missing) return this.#show(this.spec.missing(error));
    if (!this.#shown) patch(this.#content, []);
    const retry = h("button.small", { onclick: () => this.refresh() }, "Try again");
    patch(this.#trouble, [h("span", error.message, this.#shown && " These figures may be out of date."), retry]);
  }
}

customElements.define("live-view", LiveView);
setInterval(() => views().forEach((view) => view.refreshIfDue()), 250);
addEventListener("paramschange", ({ detail: names }) => {
  for (const view of views()) if (view.spec.uses?.some((name) => names.includes(name))) view.refresh();
});
