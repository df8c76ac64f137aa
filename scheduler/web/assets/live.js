// Keeps a page up to date by fetching it again and changing only what differs.
"use strict";

const PERIOD_MS = 2000;
const PATIENCE_MS = 15000;
const SAVED_BASE = "wasq.base";

let isPaused = false;
let version = "";

/**
 * A session lives under a secret path. This leads a bookmark or a shared link into it.
 * @returns {boolean} whether the browser is on its way there
 */
function findSession() {
  const base = new URL(document.baseURI).pathname;
  if (base !== "/") {
    localStorage.setItem(SAVED_BASE, base);
  } else if (new URLSearchParams(location.search).has("signed-out")) {
    localStorage.removeItem(SAVED_BASE);
  } else {
    const saved = localStorage.getItem(SAVED_BASE);
    if (saved !== null) {
      const page =
        location.pathname === "/login" ? "" : location.pathname.slice(1) + location.search;
      location.replace(saved + page);
      return true;
    }
  }
  return false;
}

/**
 * @param {Node} node
 * @returns {string} what another node must share to stand for the same thing
 */
function keyOf(node) {
  const name = node instanceof Element ? node.id || (node.getAttribute("href") ?? "") : "";
  return `${node.nodeName} ${name}`;
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether something is unfolded is the reader's choice.
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * Makes one node like another. Elements that stay keep their focus, scroll and typed text.
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(shown, fresh);
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...shown.childNodes].reverse()) {
    const alike = spare.get(keyOf(child)) ?? [];
    alike.push(child);
    spare.set(keyOf(child), alike);
  }
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.pop();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  let next = shown.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/** @returns {Element[]} */
function logs() {
  return [...document.querySelectorAll("pre.log")];
}

/** @param {Element} log */
function scrollToEnd(log) {
  log.scrollTop = log.scrollHeight;
}

/** @param {Document} fresh */
function show(fresh) {
  const [main, freshMain] = [document, fresh].map((page) => page.querySelector("main"));
  if (!main || !freshMain) return;
  const focused = document.activeElement;
  const beingRead = logs().filter((log) => log.scrollHeight - log.scrollTop > log.clientHeight + 4);
  morph(main, freshMain);
  document.title = fresh.title;
  logs()
    .filter((log) => !beingRead.includes(log))
    .forEach(scrollToEnd);
  // An element that has moved has lost the focus.
  if (focused instanceof HTMLElement || focused instanceof SVGElement) {
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  }
}

/** @param {string} words */
function tell(words) {
  const status = document.getElementById("status");
  if (status && status.textContent !== words) status.textContent = words;
}

async function refresh() {
  const response = await fetch(location.href, {
    cache: "no-store",
    headers: version ? { "If-None-Match": version } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.redirected || response.status === 401) {
    location.reload();
  } else if (response.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    version = response.headers.get("ETag") ?? "";
    show(page);
  } else if (response.status !== 304) {
    throw new Error(response.statusText);
  }
}

async function keepUp() {
  const pause = document.getElementById("pause");
  if (!pause) return;
  pause.addEventListener("click", () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Resume" : "Pause";
  });
  while (document.querySelector("main[data-live]")) {
    pause.hidden = false;
    await new Promise((wake) => setTimeout(wake, PERIOD_MS));
    // A change would take away the text that is about to be copied.
    const isSelecting = document.getSelection()?.isCollapsed === false;
    if (isPaused || isSelecting || document.hidden) continue;
    await refresh().then(
      () => tell(""),
      () => tell("No answer: this page may be out of date."),
    );
  }
  pause.hidden = true;
}

if (!findSession()) {
  logs().forEach(scrollToEnd);
  void keepUp();
}
