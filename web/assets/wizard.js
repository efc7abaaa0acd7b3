// The wizard's steps, and its picker of tables.

import { all, on } from "./dom.js";
import { post } from "./forms.js";

function showStep(id) {
  for (const step of all(".step")) step.hidden = step.id !== id;
  for (const label of all("[data-step]")) label.ariaCurrent = label.dataset.step === id ? "step" : null;
  scrollTo(0, 0);
  document.querySelector(`#${id} h2`).focus();
  if (id === "choose") tally();
}

// A step is stale once something on an earlier one has changed.
function markLaterStepsStale(step) {
  for (let later = step.nextElementSibling; later; later = later.nextElementSibling) {
    later.toggleAttribute("data-stale", true);
  }
}

// Each step is an entry of the browser's history, so that its Back button goes back one.
on("placed", ".step", (step, event) => {
  if (event.target !== step) return;
  if (history.state?.step !== step.id) history.pushState({ step: step.id }, "");
  markLaterStepsStale(step);
  showStep(step.id);
});

// Forward never shows a stale step. It asks for the first such step again, as the button on the one before it would.
addEventListener("popstate", ({ state }) => {
  const steps = all(".step"), wanted = steps.findIndex((step) => step.id === state?.step && step.hasChildNodes());
  if (steps.length === 0) return;
  const stale = steps.findIndex((step, i) => i <= wanted && step.hasAttribute("data-stale"));
  if (stale < 0) return showStep(steps[Math.max(wanted, 0)].id);
  showStep(steps[stale - 1].id);
  post(steps[stale].closest("form"), steps[stale].dataset.from);
});

// The draft lives only in the page, since it holds a password.
let unsaved = false;

function noteEdit(step) {
  unsaved = true;
  markLaterStepsStale(step);
}

for (const type of ["input", "change"]) {
  on(type, ".step :is(input, select, textarea):not([data-search])", (control) => noteEdit(control.closest(".step")));
}
on("saved", "form:has(.step)", () => (unsaved = false));
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});

// The result of a check no longer holds once the spec's text is edited.
on("input", "[data-spec-editor]", () => document.getElementById("plan").replaceChildren());

on("placed", "#checklist:has([data-needs-certificate])", () => (document.getElementById("certificates").open = true));
on("click", "[data-step-back]", () => history.back());
on("change", "[data-on-change]", (step) => post(step.closest("form"), step.dataset.onChange));

// Enter would press the form's first button, which is the first step's.
on("keydown", ".step input", (input, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!input.matches("[data-search]")) input.closest(".step").querySelector("[data-enter]").click();
});

const box = (row) => row.querySelector("[name=table]");

// A table's box always says whether it will be streamed. Its row remembers why: data-listed if it was
// chosen by name, and data-excluded if it was unticked under a wildcard.
function tickedWildcards() {
  const ticked = new Set(all(".picker [name=table]:checked").map((input) => input.value));
  return (row) => JSON.parse(row.dataset.wildcards ?? "null")?.some((wildcard) => ticked.has(wildcard)) ?? false;
}

function choose(rows, chosen) {
  const isCovered = tickedWildcards();
  for (const row of rows) {
    box(row).checked = chosen;
    row.toggleAttribute("data-listed", chosen && !isCovered(row));
    row.toggleAttribute("data-excluded", !chosen && isCovered(row));
  }
  tally();
}

function tally() {
  const isCovered = tickedWildcards(), rows = all(".pick[data-wildcards]");
  for (const row of rows) {
    box(row).checked = row.hasAttribute("data-listed") || (isCovered(row) && !row.hasAttribute("data-excluded"));
    row.querySelector("[name=excluded]").disabled = box(row).checked || !isCovered(row);
  }
  const chosenCount = rows.filter((row) => box(row).checked).length;
  document.querySelector("[data-tally]").textContent = `${chosenCount.toLocaleString("en")} chosen`;
}

on("change", ".picker [name=table]", (input) => choose([input.closest(".pick")].filter(Boolean), input.checked));

on("input", "[data-search]", (search) => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of all(".pick")) row.hidden = !words.every((word) => row.dataset.name.includes(word));
  for (const schema of all(".schema")) schema.hidden = !schema.querySelector(".pick:not([hidden])");
  document.querySelector("[data-no-match]").hidden = !!document.querySelector(".schema:not([hidden])");
});

on("click", "[data-tick]", (button) => {
  const ticking = button.dataset.tick === "all";
  if (!ticking) all(".picker [name=table]").forEach((input) => (input.checked = false));
  choose(all(ticking ? ".pick:not([hidden])" : ".pick"), ticking);
  noteEdit(button.closest(".step"));
});

// A table's columns are fetched once, and stay in the form while they are folded away.
on("click", ".pick > button", (button, event) => {
  const columns = button.parentElement.querySelector(".columns");
  if (!columns.hasChildNodes()) return;
  event.preventDefault();
  columns.hidden = !columns.hidden;
  button.ariaExpanded = !columns.hidden;
});

on("placed", ".columns", (columns) => (columns.parentElement.querySelector(":scope > button").ariaExpanded = true));

on("change", ".columns", (columns) => box(columns.parentElement).checked || choose([columns.parentElement], true));
