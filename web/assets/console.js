// What every page does.

import { on } from "./dom.js";
import "./forms.js";
import "./live.js";
import "./tail.js";
import "./unsaved.js";
import "./wizard.js";

on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});

on("click", "[data-menu]", (button) => (button.ariaExpanded = button.ariaExpanded !== "true"));

on("click", "[data-theme-switch]", () => {
  const settings = document.documentElement.dataset;
  const dark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  settings.theme = dark ? "light" : "dark";
  document.cookie = `headgate-theme=${settings.theme}; path=/; max-age=31536000; samesite=lax`;
});

on("pointermove", "[data-readings]", (plot, event) => {
  const readings = plot.dataset.readings.split("|"), { left, width } = plot.getBoundingClientRect();
  const index = Math.round(((event.clientX - left) / width) * (readings.length - 1));
  plot.parentElement.querySelector(".reading").textContent = readings[index];
});

// A link can carry a key only on loopback.
// Elsewhere, a stranger's link could sign a person in to the stranger's tenant.
function signInByLink() {
  const form = document.querySelector("[data-key-from-link]");
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (!form) return;
  form.elements.key.value = key;
  form.requestSubmit();
}

addEventListener("hashchange", signInByLink);
signInByLink();
