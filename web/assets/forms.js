// Posts forms, and acts on the answers as the Go package's comment says.

import { all, morph, on, parse, toast } from "./dom.js";

export function go(page) {
  if (page === ".") location.reload();
  else location.assign(page);
}

// latest is each form's last request, which the next one supersedes.
const latest = new WeakMap();

const refusalBanner = (status) => banner(`The request was refused (${status}). Reload the page, and try again.`);

// post sends a form, and returns whether the server has accepted it.
export async function post(form, action, button) {
  if (button?.ariaBusy === "true") return false;
  const request = new AbortController();
  latest.get(form)?.abort();
  latest.set(form, request);
  button?.setAttribute("aria-busy", "true");
  let leaving = false;
  try {
    const fields = new URLSearchParams(new FormData(form, button));
    const answer = await fetch(action, { method: "POST", body: fields, signal: request.signal });
    const body = parse(await answer.text());
    clearProblems(form);
    if (answer.headers.has("X-Toast")) sessionStorage.toast = decodeURIComponent(answer.headers.get("X-Toast"));
    leaving = answer.headers.has("X-Go");
    if (leaving) form.dispatchEvent(new Event("saved", { bubbles: true }));
    if (leaving) go(answer.headers.get("X-Go"));
    else if (answer.ok) [...body.children].forEach(place);
    else showProblem(form, body.querySelector(".banner") ?? refusalBanner(answer.status));
    return answer.ok;
  } catch {
    if (!request.signal.aborted) {
      showProblem(form, banner("Headgate does not answer. Try again; what you have typed is kept."));
    }
    return false;
  } finally {
    if (!leaving) button?.removeAttribute("aria-busy");
  }
}

function place(element) {
  const { id } = element, old = document.getElementById(id);
  if (element.matches("dialog")) {
    all("dialog[open]").forEach((dialog) => dialog.close());
    document.body.append(element);
    element.addEventListener("close", () => go(element.dataset.then));
    return element.showModal();
  }
  if (element.matches(".step")) old.replaceWith(element);
  else morph(old, element);
  const placed = document.getElementById(id);
  placed.dispatchEvent(new Event("placed", { bubbles: true }));
  if (placed.querySelector("[data-focus]")) {
    placed.querySelector("[data-focus]").focus({ preventScroll: true });
    placed.scrollIntoView({ block: "nearest" });
  }
}

const banner = (text) => Object.assign(document.createElement("p"), { className: "banner bad", textContent: text });

function clearProblems(form) {
  all(".problem", form).forEach((slot) => slot.replaceChildren());
  all(".fault", form).forEach((fault) => fault.remove());
  all("[aria-invalid]", form).forEach((control) => control.removeAttribute("aria-invalid"));
}

function showProblem(form, box) {
  clearProblems(form);
  const shown = (element) => element && !element.closest("[hidden]");
  const slot = all(".problem", form).find(shown);
  if (!slot) return toast(box.textContent);
  for (const fault of all("[data-field]", box)) {
    const control = form.elements[fault.dataset.field] ?? form.elements[fault.dataset.field.replace(/\[\d+\]$/, "")];
    if (!shown(control?.closest?.(".field"))) continue;
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
    control.after(Object.assign(fault.lastElementChild, { className: "fault" }));
    fault.remove();
  }
  if (box.textContent.trim()) {
    slot.append(box);
    slot.scrollIntoView({ block: "nearest" });
  }
  form.querySelector("[aria-invalid]")?.focus();
}

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  post(form, event.submitter?.getAttribute("formaction") ?? form.getAttribute("action"), event.submitter);
});

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById(button.dataset.open);
  dialog.firstElementChild.reset();
  clearProblems(dialog);
  dialog.showModal();
});

on("click", "[data-close]", (button) => button.closest("dialog").close());

addEventListener("pageshow", () => {
  all("[aria-busy]").forEach((button) => button.removeAttribute("aria-busy"));
  if (sessionStorage.toast) {
    toast(sessionStorage.toast);
    document.getElementById("main")?.focus({ preventScroll: true });
  }
  delete sessionStorage.toast;
});
