// The live tail: a list of events, and the chosen one's columns.

import { all, on, parse } from "./dom.js";

const most = 100;

function follow(card) {
  const [panel, list, detail, note, hold, table, gate] =
    ["[data-tail]", "ol", ".detail", "[data-tail-note]", "[data-tail-hold]", "select", "[data-tail-gate]"]
    .map((selector) => card.querySelector(selector));
  let source, state = "", held = false, waiting = [];
  const seen = new Set();

  function tell(text = state) {
    state = text;
    note.textContent = held ? "Paused." : state;
    hold.textContent = held ? "Resume tail" : "Pause tail";
  }

  function choose(item) {
    all("[aria-current]", list).forEach((button) => button.removeAttribute("aria-current"));
    item.firstElementChild.setAttribute("aria-current", "true");
    detail.replaceChildren(item.querySelector("template").content.cloneNode(true));
  }

  function show() {
    if (held || waiting.length === 0) return;
    list.prepend(...waiting.splice(0).reverse());
    [...list.children].slice(most).forEach((item) => item.remove());
    choose(list.firstElementChild);
  }

  function receive({ data }) {
    const item = parse(data).firstElementChild, time = item.querySelector("time");
    if (seen.has(item.dataset.id)) return; // a new connection begins with the latest events again
    seen.add(item.dataset.id);
    if (seen.size > most) seen.delete(seen.values().next().value);
    time.textContent = new Date(time.dateTime).toLocaleTimeString([], { hour12: false });
    waiting = [...waiting.slice(1 - most), item];
    show();
  }

  // A tenant may have only a few tails open, so a page that nobody is looking at closes its own.
  function connect() {
    source?.close();
    if (document.hidden || panel.hidden) return;
    tell("Connecting…");
    source = new EventSource(`${panel.dataset.tail}?${new URLSearchParams({ table: table.value })}`);
    source.onmessage = receive;
    source.addEventListener("ready", () => tell("The newest records in Kafka, as they arrive."));
    source.addEventListener("waiting", ({ data }) => tell(data));
    source.addEventListener("ended", ({ data }) => (source.close(), tell(data)));
    source.onerror = () => source.readyState === EventSource.CLOSED && setTimeout(connect, 5000);
  }

  function setHeld(now) {
    held = now;
    tell();
    show();
  }

  hold.onclick = () => setHeld(!held);
  on("focusin", "#tail .detail", () => setHeld(true));
  for (const type of ["focusin", "click"]) on(type, "#tail li[data-id]", (item) => (setHeld(true), choose(item)));
  on("keydown", "#tail li[data-id]", (item, event) => {
    const next = { ArrowDown: item.nextElementSibling, ArrowUp: item.previousElementSibling }[event.key];
    if (next) event.preventDefault();
    next?.firstElementChild.focus();
  });
  table.onchange = () => {
    seen.clear();
    waiting = [];
    list.replaceChildren();
    setHeld(false);
    connect();
  };
  gate?.querySelector("button").addEventListener("click", () => {
    gate.remove();
    panel.hidden = card.querySelector("[data-tail-controls]").hidden = false;
    hold.focus();
    connect();
  });
  document.addEventListener("visibilitychange", connect);
  connect();
}

if (document.querySelector("[data-tail]")) follow(document.getElementById("tail"));
