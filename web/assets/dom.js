// What the other scripts share.

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// on handles an event of every element that matches the selector, including those that are added later.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// parse takes HTML that the server has rendered, and has therefore escaped.
export function parse(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

// morph updates old to match fresh, and keeps its focus, its scrolling and whatever the person has opened.
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh) || old.matches("dialog[open], .reading")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (["open", "aria-busy", "data-live"].includes(name)) continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const kept = [...old.childNodes], wanted = [...fresh.childNodes];
  wanted.forEach((node, i) => (kept[i] ? morph(kept[i], node) : old.append(node)));
  kept.slice(wanted.length).forEach((node) => node.remove());
}

export function toast(text) {
  const note = Object.assign(document.createElement("p"), { textContent: text });
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), 4000 + 50 * text.length);
}
