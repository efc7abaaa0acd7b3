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

// Each step is an entry of the browser's history, so that its Back button goes back one.
on("placed", ".step", (step, event) => {
  if (event.target !== step) return;
  if (history.state?.step !== step.id) history.pushState({ step: step.id }, "");
  showStep(step.id);
});
addEventListener("popstate", ({ state }) => {
  if (document.querySelector(".step")) showStep(document.getElementById(state?.step)?.hasChildNodes() ? state.step : "connect");
});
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

function tally() {
  const chosen = all(".schema").flatMap((schema) => {
    const whole = schema.querySelector("[data-whole]")?.checked;
    return all(".pick", schema).filter((row) => whole || box(row).checked);
  });
  document.querySelector("[data-tally]").textContent = `${chosen.length.toLocaleString("en")} chosen`;
}

on("change", ".picker [name=table]", tally);

on("input", "[data-search]", (search) => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of all(".pick")) row.hidden = !words.every((word) => row.dataset.name.includes(word));
  for (const schema of all(".schema")) schema.hidden = !schema.querySelector(".pick:not([hidden])");
  document.querySelector("[data-no-match]").hidden = !!document.querySelector(".schema:not([hidden])");
});

on("click", "[data-tick]", (button) => {
  if (button.dataset.tick === "all") all(".pick:not([hidden])").forEach((row) => (box(row).checked = true));
  else all(".picker [name=table]").forEach((input) => (input.checked = false));
  tally();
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

on("change", ".columns", (columns) => {
  box(columns.parentElement).checked = true;
  tally();
});
