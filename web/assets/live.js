// Refreshes each element that has data-live, from the URL in that attribute or else from the page's own URL.

import { all, morph, parse } from "./dom.js";
import { go } from "./forms.js";

async function refresh(url, regions) {
  const answer = await fetch(url, { signal: AbortSignal.timeout(20_000) });
  const gone = answer.status === 404;
  if (answer.redirected || gone) return go((gone && regions[0].dataset.gone) || ".");
  if (answer.status === 429) return;
  if (!answer.ok) throw new Error(answer.statusText);
  const page = parse(await answer.text());
  for (const region of [...regions, document.getElementById("tenant-notice")]) {
    const fresh = page.getElementById(region.id);
    if (fresh && !region.querySelector("dialog[open]")) morph(region, fresh);
  }
}

async function keepCurrent(url, regions) {
  const rest = () => new Promise((wake) => setTimeout(wake, url ? 10_000 : 2000));
  if (!url) await rest();
  for (; ; await rest()) {
    // A page that shows a secret must stay, even once its session has ended.
    if (document.hidden || document.getElementById("reveal")) continue;
    const refreshed = await refresh(url || location.href, regions).then(() => true, () => false);
    document.getElementById("offline").hidden = refreshed;
  }
}

for (const [url, regions] of Map.groupBy(all("[data-live]"), (region) => region.dataset.live)) {
  keepCurrent(url, regions);
}
