// Signing in, choosing the page, and the frame around it.

import { gaze } from "./pages/gaze.js";
import { listener } from "./pages/listener.js";
import { music } from "./pages/music.js";
import { overview } from "./pages/overview.js";
import { signIn, unreachable } from "./pages/sign-in.js";
import { tryIt } from "./pages/try-it.js";
import { worker } from "./pages/worker.js";
import { link, pageName } from "./shared/address.js";
import { dropToken, followFeed, get, keepToken, token } from "./shared/api.js";
import { h, patch } from "./shared/dom.js";
import { notice, setPaused } from "./shared/live.js";
import { badge, heading } from "./shared/parts.js";

// What each kind of token may open, its home first. A page without a `label` is reached from the one it is `under`.
const PAGES = {
  admin: [
    { name: "overview", show: overview, label: "Overview" },
    { name: "music", show: music, label: "Music" },
    { name: "gaze", show: gaze, label: "Gaze" },
    { name: "try", show: tryIt, label: "Try it" },
    { name: "listener", show: listener, under: "music" },
    { name: "worker", show: worker, under: "gaze" },
  ],
  listener: [{ name: "listener", show: listener, label: "Your listening" }],
  worker: [
    { name: "worker", show: worker, label: "Your work" },
    { name: "try", show: tryIt, label: "Try it" },
  ],
};
const DEMO_NAMESPACE = "earsight-demo";
const PULSE = { live: "Live", paused: "Paused", reconnecting: "Reconnecting" };

const [nav, sessionBar, main] = ["nav", ".session", "main"].map((selector) => document.querySelector(selector));
let me = null;
let leaving = new AbortController();
let feed = new AbortController();
let connected = true;
let paused = false;

async function start() {
  feed.abort();
  me = null;
  if (!token()) return showAlone(signIn(enter));
  try {
    me = await get("whoami");
  } catch (error) {
    if (error.status !== 401) showAlone(unreachable(error, start));
    return;
  }
  listen();
  showPage();
}

/** Hidden tabs let go of the feed: a browser allows only six connections to a gateway, among all its tabs. */
function listen() {
  feed.abort();
  feed = new AbortController();
  if (me && !document.hidden) followFeed(feed.signal, onConnected, notice);
}

function enter(secret) {
  keepToken(secret);
  start();
}

function signOut(reason) {
  dropToken();
  feed.abort();
  me = null;
  showAlone(signIn(enter, reason));
}

function onConnected(now) {
  if (now) notice(); // of whatever was missed
  connected = now;
  showSession();
}

function onAddress() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (secret) {
    history.replaceState(null, "", link("")); // out of the address bar and the history
    enter(secret);
  } else if (me) showPage();
  else start();
}

function showPage() {
  const pages = PAGES[me.role];
  const page = pageName() ? pages.find(({ name }) => name === pageName()) : pages[0];
  const tab = ({ name, label }) =>
    label && h("a", { href: link(name), "aria-current": name === (page?.under ?? page?.name) ? "page" : null }, label);
  patch(nav, pages.map(tab));
  show((signal) =>
    page ? page.show(me, signal) : heading("No such page", "It does not exist, or this token cannot open it."),
  );
}

function showAlone(content) {
  patch(nav, []);
  show(() => content);
}

/** `build` gets a signal that aborts when its page is left. */
function show(build) {
  const first = !main.querySelector("h1");
  leaving.abort();
  leaving = new AbortController();
  main.replaceChildren();
  patch(main, [
    me?.namespace === DEMO_NAMESPACE && h("p.simulated", badge("warm", "Simulated data")),
    build(leaving.signal),
  ]);
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · Earsight`;
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? (first ? null : title))?.focus({ preventScroll: true });
  showSession();
}

function showSession() {
  const state = paused ? "paused" : connected ? "live" : "reconnecting";
  const onclick = () => {
    setPaused((paused = !paused));
    showSession();
  };
  patch(
    sessionBar,
    me && [
      h("span.wide", { title: "Namespace" }, badge("neutral", me.namespace)),
      h(`button.small.pulse.${state}`, { onclick, title: paused ? "Resume updates" : "Pause updates" }, PULSE[state]),
      h("button.small", { onclick: () => signOut() }, "Sign out"),
    ],
  );
}

addEventListener("tokenrefused", () => signOut("That token is not valid. It may be revoked, or from an earlier run."));
document.addEventListener("visibilitychange", listen);
addEventListener("hashchange", onAddress);
addEventListener("storage", start); // another tab signed in or out
onAddress();
