// Saving one form reloads the page. This carries over what has been typed in the other forms that have data-keep.

import { all, on } from "./dom.js";

const isEdited = (control) => (control.form.elements[`was.${control.name}`] ?? control).value !== control.value;

on("saved", "form", (saved) => {
  const typed = [];
  for (const form of all("form[data-keep]").filter((form) => form !== saved)) {
    for (const control of all(".field :is(input, select)", form).filter(isEdited)) {
      // The value that was shown goes along, so that the server can still tell if someone else has changed it.
      for (const name of [control.name, `was.${control.name}`]) {
        typed.push([form.getAttribute("action"), name, form.elements[name].value]);
      }
    }
  }
  sessionStorage.unsaved = JSON.stringify(typed);
});

for (const [action, name, value] of JSON.parse(sessionStorage.unsaved ?? "[]")) {
  const control = all("form[data-keep]").find((form) => form.getAttribute("action") === action)?.elements[name];
  if (control) control.value = value;
}
delete sessionStorage.unsaved;
