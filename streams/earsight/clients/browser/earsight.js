// Streams gaze and task markers from a web page to an Earsight gateway. docs/clients.md is the manual.

const SEND_EVERY_MS = 250;
const MEASURE_EVERY_MS = 50;
const POINTER_EVERY_MS = 33;
const PATIENCE_MS = 20_000;
const LONGEST_RETRY_MS = 5_000;
const LINGER_MS = 5_000; // the last task's estimate follows its acknowledgement
const MESSAGE_CHARS = 200_000;
const SAMPLES_PER_EVENT = 2_000;
const MAX_NAME_CHARS = 256;
const MAX_ANSWER_CHARS = 10_000;
const MAX_AREAS = 64;
const MAX_BOXES = 2_048;

/** Holds events until the gateway acknowledges them, and sends them again after any outage. */
class Link {
  queue = []; // of { seq, text }
  chars = 0;
  status = "connecting";
  error = null;
  #url;
  #hello;
  #report;
  #socket = null;
  #awaiting = false;
  #hasSent = false;
  #retries = 0;
  #timer;
  #waiters = [];

  constructor(url, hello, report) {
    this.#url = url;
    this.#hello = JSON.stringify({ type: "hello", ...hello });
    this.#report = report;
    this.#connect();
  }

  push(seq, text) {
    this.queue.push({ seq, text });
    this.chars += text.length;
    queueMicrotask(() => this.#awaiting || this.send());
  }

  /** One message is out at a time, so a slow gateway gets fewer and larger ones. */
  send() {
    if (this.status !== "live" || !this.queue.length) return;
    const texts = [];
    let chars = 0;
    for (const { text } of this.queue) {
      chars += text.length;
      if (texts.length && chars > MESSAGE_CHARS) break;
      texts.push(text);
    }
    this.#socket.send(`[${texts.join(",")}]`);
    this.#hasSent = true;
    this.#expectReply();
  }

  acknowledged() {
    if (this.error) return Promise.reject(this.error);
    if (!this.queue.length) return Promise.resolve();
    return new Promise((resolve, reject) => this.#waiters.push({ seq: this.queue.at(-1).seq, resolve, reject }));
  }

  finish() {
    if (this.status === "closed") return;
    this.#timer = setTimeout(() => this.#drop(), LINGER_MS);
    this.#become("closed");
  }

  fail(error) {
    this.error = error;
    this.#drop();
    for (const { reject } of this.#waiters.splice(0)) reject(error);
    this.#become("failed");
    this.#report.onError(error);
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.onopen = () => socket.send(this.#hello);
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => this.#retry();
    this.#expectReply();
  }

  #receive(message) {
    switch (message.type) {
      case "ready":
        if (message.seq !== null && !this.#hasSent) {
          return this.fail(new Error("This worker already has a recording with this id."));
        }
        this.#replied(-1, "live");
        break;
      case "ack":
        this.#retries = 0;
        this.#replied(message.seq, this.status);
        break;
      case "estimate":
        this.#report.onEstimate?.(message);
        break;
      case "error":
        if (message.retry || this.status === "closed") this.#retry();
        else this.fail(Object.assign(new Error(message.error), { code: message.code }));
    }
  }

  #replied(seq, status) {
    clearTimeout(this.#timer);
    this.#awaiting = false;
    while (this.queue[0]?.seq <= seq) this.chars -= this.queue.shift().text.length;
    while (this.#waiters[0]?.seq <= seq) this.#waiters.shift().resolve();
    queueMicrotask(() => this.#awaiting || this.send());
    this.#become(status);
  }

  /** A dead connection can look open for many minutes. */
  #expectReply() {
    clearTimeout(this.#timer);
    this.#awaiting = true;
    this.#timer = setTimeout(() => this.#retry(), PATIENCE_MS);
  }

  #retry() {
    this.#drop();
    if (this.status === "closed") return;
    const delayMs = Math.min(200 * 2 ** this.#retries++, LONGEST_RETRY_MS);
    this.#timer = setTimeout(() => this.#connect(), delayMs * (0.5 + Math.random() / 2));
    this.#become("offline");
  }

  #drop() {
    clearTimeout(this.#timer);
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #become(status) {
    if (status === this.status) return;
    this.status = status;
    this.#report.onStatus?.(status);
  }
}

/** One worker's gaze and tasks on this page. Positions are CSS pixels from the top left of the viewport. */
export class Recording {
  /** Samples that found the buffer full. */
  dropped = 0;
  #link;
  #names;
  #onError;
  #bufferChars;
  #seq = 0;
  #samples = { t_ms: [], x: [], y: [] };
  #dropping = false;
  #task = null;
  #areas = {};
  #layout = "{}";
  #life = new AbortController();

  constructor({
    url = new URL(".", import.meta.url),
    token,
    worker,
    recording = randomId(),
    tracker,
    practice = false,
    bufferChars = 16_000_000,
    onEstimate,
    onStatus,
    onError = console.error,
  }) {
    if (!token) throw new TypeError("A recording needs a token.");
    this.#names = { worker: name(worker, "worker"), recording: name(recording, "recording") };
    this.#onError = onError;
    this.#bufferChars = bufferChars;
    const start = { screen: [innerWidth || 1, innerHeight || 1], tracker, practice: Boolean(practice) };
    const hello = { token, ...this.#names, estimates: Boolean(onEstimate) };
    this.#link = new Link(streamUrl(url), hello, { onEstimate, onStatus, onError: (error) => this.#failed(error) });
    this.#emit("recording_start", start);
    this.#every(SEND_EVERY_MS, () => this.#seal());
    this.#every(MEASURE_EVERY_MS, () => this.#show(measure(this.#areas)));
    this.#on("pagehide", () => (this.#seal(), this.#link.send()));
    addEventListener("beforeunload", this.#askBeforeLeaving);
  }

  get id() {
    return this.#names.recording;
  }

  /** "connecting", "live", "offline", "closed" or "failed". */
  get status() {
    return this.#link.status;
  }

  /** Null or NaN is a lost sample. `tMs` is on the clock of `performance.now()`. */
  sample(x, y, tMs = performance.now()) {
    if (!Number.isFinite(tMs)) throw new TypeError("A sample's time must be a number.");
    if (this.#life.signal.aborted) return;
    const seen = Number.isFinite(x) && Number.isFinite(y);
    this.#samples.x.push(seen ? tenths(x) : null);
    this.#samples.y.push(seen ? tenths(y) : null);
    if (this.#samples.t_ms.push(tenths(tMs)) >= SAMPLES_PER_EVENT) this.#seal();
  }

  /** Takes `webgazer` itself, whose one gaze listener this becomes, or `jsPsych.extensions.webgazer`. */
  followWebGazer(source) {
    const listener = (point) => this.sample(point?.x, point?.y);
    if (source.onGazeUpdate) source.onGazeUpdate(listener);
    else source.setGazeListener(listener);
  }

  /** The mouse or a finger stands in for a tracker, for trying things out. */
  followPointer() {
    let pointer = null;
    this.#on("pointermove", (event) => (pointer = event));
    this.#on("pointerdown", (event) => (pointer = event));
    this.#on("pointerout", (event) => event.relatedTarget || (pointer = null));
    this.#every(POINTER_EVERY_MS, () => this.sample(pointer?.clientX, pointer?.clientY));
  }

  /** A task still under way ends here, without an answer. */
  startTask(task, areas = this.#areas) {
    const layout = measure(areas);
    const t_ms = now();
    this.#task = name(task, "task");
    this.#mark("task_start", { t_ms, task: this.#task });
    this.#areas = areas;
    this.#show(layout, t_ms);
  }

  /** Each area is a selector, an element or a list of these. They are measured again as the page moves or changes. */
  watch(areas) {
    this.#show(measure(areas));
    this.#areas = areas;
  }

  /** Only an admin's token may give `correct`. An answer that is a list or an object is sent as its JSON. */
  endTask({ answer = null, confidence = null, correct = null } = {}) {
    if (this.#task === null) throw new Error("No task is under way.");
    if (answer !== null && typeof answer === "object") answer = JSON.stringify(answer);
    if (answer?.length > MAX_ANSWER_CHARS) throw new RangeError(`An answer has at most ${MAX_ANSWER_CHARS} characters.`);
    if (confidence !== null && !(typeof confidence === "number" && confidence >= 0 && confidence <= 1)) {
      throw new RangeError("confidence is a number from 0 to 1.");
    }
    if (correct !== null && typeof correct !== "boolean") throw new TypeError("correct is true or false.");
    answer = typeof answer === "string" ? wellFormed(answer) : answer;
    this.#mark("task_end", { t_ms: now(), task: this.#task, answer, confidence, correct });
    this.#task = null;
  }

  /** Resolves once everything so far is durable, however long an outage lasts. */
  flush() {
    this.#seal();
    return this.#link.acknowledged();
  }

  /** Ends the recording. Wait for this before leaving the page. */
  async close() {
    if (!this.#life.signal.aborted) this.#mark("recording_end", { t_ms: now() });
    this.#life.abort();
    await this.#link.acknowledged();
    removeEventListener("beforeunload", this.#askBeforeLeaving);
    this.#link.finish();
  }

  /** What is not acknowledged, as JSON Lines that `earsight replay` reads. */
  unsent() {
    this.#seal();
    return this.#link.queue.map(({ text }) => `${text}\n`).join("");
  }

  #askBeforeLeaving = (event) => {
    if (this.status !== "live" && this.#link.queue.length > 1) event.preventDefault();
  };

  #failed(error) {
    this.#life.abort();
    removeEventListener("beforeunload", this.#askBeforeLeaving);
    this.#onError(error);
  }

  #show(areas, t_ms = now()) {
    const layout = JSON.stringify(areas);
    if (layout === this.#layout) return;
    this.#layout = layout;
    this.#emit("layout", { t_ms, areas });
  }

  /** After a failure this does nothing, so that the worker can still finish the page's tasks. */
  #mark(type, fields) {
    if (this.#life.signal.aborted && !this.#link.error) throw new Error("The recording is closed.");
    this.#seal();
    this.#emit(type, fields);
  }

  /** Samples may fill three quarters of the buffer. The rest is for markers, which hold the worker's answers. */
  #seal() {
    const samples = this.#samples;
    if (!samples.t_ms.length) return;
    this.#samples = { t_ms: [], x: [], y: [] };
    const wasDropping = this.#dropping;
    this.#dropping = this.#link.chars > 0.75 * this.#bufferChars;
    if (!this.#dropping) return this.#emit("samples", samples);
    this.dropped += samples.t_ms.length;
    if (!wasDropping) this.#onError(new Error("The buffer is full: samples are dropped until the gateway is back."));
  }

  #emit(type, fields) {
    if (this.#life.signal.aborted) return;
    const seq = this.#seq++;
    this.#link.push(seq, JSON.stringify({ type, ...this.#names, seq, ...fields }));
    if (this.#link.chars > this.#bufferChars) this.#link.fail(new Error("The buffer is full: the recording has stopped."));
  }

  #every(ms, work) {
    if (this.#life.signal.aborted) return;
    const timer = setInterval(work, ms);
    this.#life.signal.addEventListener("abort", () => clearInterval(timer));
  }

  #on(type, listener) {
    addEventListener(type, listener, { capture: true, passive: true, signal: this.#life.signal });
  }
}

/** The visible part of each element. An area with nothing in view is left out. */
function measure(areas) {
  const entries = Object.entries(areas);
  if (entries.length > MAX_AREAS) throw new RangeError(`A layout has at most ${MAX_AREAS} areas.`);
  const layout = [];
  let room = MAX_BOXES;
  for (const [area, target] of entries) {
    const boxes = elements(target).flatMap(visibleBox);
    if (boxes.length > room) throw new RangeError(`A layout has at most ${MAX_BOXES} elements in view.`);
    if (boxes.length) layout.push([name(area, "area"), boxes]);
    room -= boxes.length;
  }
  return Object.fromEntries(layout);
}

function elements(target) {
  if (typeof target === "string") return [...document.querySelectorAll(target)];
  return target?.getBoundingClientRect ? [target] : [...(target ?? [])].flatMap(elements);
}

function visibleBox(element) {
  if (getComputedStyle(element).visibility !== "visible") return [];
  const frames = [element.getBoundingClientRect(), new DOMRect(0, 0, innerWidth, innerHeight)];
  for (let parent = element.offsetParent && element.parentElement; parent; parent = parent.parentElement) {
    const scrolls = /auto|scroll/.test(getComputedStyle(parent).overflow);
    if (scrolls && parent !== document.body && parent.parentElement) frames.push(parent.getBoundingClientRect());
  }
  const [left, top] = ["left", "top"].map((side) => Math.round(Math.max(...frames.map((frame) => frame[side]))));
  const [right, bottom] = ["right", "bottom"].map((side) => Math.round(Math.min(...frames.map((frame) => frame[side]))));
  return right > left && bottom > top ? [[left, top, right - left, bottom - top]] : [];
}

function streamUrl(gateway) {
  const url = new URL(gateway, location.href);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/gaze/stream`;
  url.protocol = url.protocol.replace("http", "ws");
  url.search = url.hash = "";
  return url;
}

function name(value, what) {
  const text = wellFormed(String(value ?? ""));
  if (!text || text.length > MAX_NAME_CHARS) throw new RangeError(`${what} takes 1 to ${MAX_NAME_CHARS} characters.`);
  return text;
}

function randomId() {
  const [high, low] = crypto.getRandomValues(new Uint32Array(2));
  return `${new Date().toISOString().slice(0, 19).replace(/[-:]/g, "")}-${high.toString(36)}${low.toString(36)}`;
}

const wellFormed = (text) => text.replace(/\p{Surrogate}/gu, "\ufffd");
const tenths = (value) => Math.round(value * 10) / 10;
const now = () => tenths(performance.now());
