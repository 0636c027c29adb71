// Every view is plain HTML with real links. This refreshes a live one, finds a saved file's
// among its <template> elements, and adds a few conveniences.
const refreshSeconds = Number(document.body.dataset.refresh);
const choice = new URLSearchParams(location.search);

// Update `old` in place to match `fresh`, which keeps scroll, focus and open <details>.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches("[data-still]")) morphChildren(old, fresh); // passages stay while they are read
}

function morphChildren(old, fresh) {
  const key = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unused = Map.groupBy(old.childNodes, key);
  const nodes = [...fresh.childNodes].map((node) => {
    const kept = unused.get(key(node))?.shift();
    if (kept) morph(kept, node);
    return kept ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  // Moving an element would lose its focus, so only text nodes are moved.
  let next = old.firstChild;
  for (const node of nodes) {
    if (node.parentNode === old && node.nodeType === Node.ELEMENT_NODE) {
      while (next && next !== node && next.nodeType !== Node.ELEMENT_NODE) next = next.nextSibling;
    }
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

async function refresh() {
  const html = await fetch(`./${location.search}`, { signal: AbortSignal.timeout(60_000) })
    .then((response) => response.text())
    .catch(() => "");
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const page = fresh.getElementById("page");
  document.getElementById("lost").hidden = Boolean(page);
  if (!page || !getSelection().isCollapsed) return;
  document.title = fresh.title;
  morph(document.getElementById("page"), page);
}

async function refreshLoop() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(refreshLoop, refreshSeconds * 1000);
  }
}

function showSavedView() {
  const grain = choice.get("grain");
  choice.delete("grain");
  if (!choice.size) return;
  const views = [...document.querySelectorAll("template")];
  const isChosen = (view) => `${new URLSearchParams(view.dataset.address)}` === `${choice}`;
  const view = views.find(isChosen) ?? views.at(-1);
  document.title = view.dataset.title;
  document.getElementById("view").replaceChildren(view.content);
  const parts = [...document.querySelectorAll("[data-grain]")];
  const isHeld = parts.some((part) => part.dataset.grain === grain);
  for (const part of parts) {
    if (isHeld) part.hidden = part.dataset.grain !== grain;
    if (part.hidden) part.remove(); // or a visible chart could refer to its clips and patterns
  }
}

// A saved file has no server to ask, so it saves the picture that it shows.
async function save(button) {
  const name = button.dataset.save;
  let file = new Blob([button.value], { type: "text/csv" });
  if (!name.endsWith(".csv")) {
    const svg = new XMLSerializer().serializeToString(button.closest(".chart").querySelector("svg"));
    file = name.endsWith(".svg") ? new Blob([svg], { type: "image/svg+xml" }) : await asPng(svg);
  }
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

async function asPng(svg) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(2.25 * image.width, 2.25 * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest("summary")?.parentNode);
  if (target.matches("[data-save]")) save(target);
  if (target.matches("[data-same-section]") && scrollY) {
    const isInView = (section) => section.getBoundingClientRect().bottom > innerHeight / 3;
    target.hash = [...document.querySelectorAll("section")].find(isInView)?.id ?? "";
  }
});

document.addEventListener("keydown", ({ key, target, altKey }) => {
  if (key === "Escape") {
    target.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
  }
  if (!target.matches(".spots a") || altKey) return;
  if (key === "ArrowLeft") target.previousElementSibling?.focus();
  if (key === "ArrowRight") target.nextElementSibling?.focus();
});

for (const name of ["pointerover", "focusin"]) {
  document.addEventListener(name, ({ target }) => {
    const spot = target.closest(".spots a");
    if (spot) spot.closest(".chart").querySelector("output").value = spot.textContent;
  });
}

if (choice.has("token")) {
  choice.delete("token"); // it is in a cookie now, so the address can be copied and shown
  history.replaceState(null, "", `?${choice}${location.hash}`);
}
if (refreshSeconds) setTimeout(refreshLoop, refreshSeconds * 1000);
else showSavedView();
