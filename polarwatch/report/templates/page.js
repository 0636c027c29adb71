// The reader's choice is kept in the URL. The live page fetches it from the server, and the
// report file finds it among its <template> elements.
const refreshSeconds = Number(document.body.dataset.refresh);
const choice = new URLSearchParams(location.search);
const drawn = new WeakMap();
let latestRequest = 0;

function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    if (drawn.get(chart) === chart.dataset.figure) continue;
    drawn.set(chart, chart.dataset.figure);
    const { data, layout } = JSON.parse(chart.dataset.figure);
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // let touch scroll
    if (!chart.firstChild) chart.append(document.createElement("div"));
    const config = { displayModeBar: false, responsive: true, showTips: false };
    Plotly.react(chart.firstChild, data, layout, { ...config, doubleClick: "reset" });
  }
}

// Update `old` in place to match `fresh`, which keeps scroll, focus, zoom and open <details>.
function morph(old, fresh) {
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
  if (old.matches(".chart")) return;
  const value = fresh.value;
  morphChildren(old, fresh);
  if (old.matches("select") && old.value !== value) old.value = value;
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

async function showFromServer() {
  const request = ++latestRequest;
  const html = await fetch(`?${choice}`, { signal: AbortSignal.timeout(60_000) })
    .then((response) => (response.ok ? response.text() : null))
    .catch(() => null);
  if (request !== latestRequest) return;
  document.getElementById("lost").hidden = html !== null;
  if (html === null) return;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  document.title = fresh.title;
  morph(document.getElementById("page"), fresh.getElementById("page"));
}

function showFromTemplates() {
  for (const name of ["subject", "grain"]) {
    const select = document.getElementById(name);
    if (!select) return;
    if ([...select.options].some((one) => one.value === choice.get(name))) {
      select.value = choice.get(name);
    }
    choice.set(name, select.value);
  }
  for (const slot of document.querySelectorAll("[data-slot]")) {
    const parts = [...document.querySelectorAll(`template[data-for=${slot.id}]`)]
      .map((template) => ({ template, ...JSON.parse(template.dataset.choice) }))
      .filter((part) => part.subject === choice.get("subject"))
      .filter((part) => !part.grain || part.grain === choice.get("grain"));
    const part = parts.find((one) => one.period === choice.get("period")) ?? parts[0];
    morphChildren(slot, document.importNode(part.template.content, true));
  }
}

// Pin the default (the top-ranked subject), so that a refresh cannot switch to another.
function pinChoice() {
  for (const select of document.querySelectorAll("#subject, #grain")) {
    if (!choice.has(select.name)) choice.set(select.name, select.value);
  }
}

async function show() {
  await (refreshSeconds ? showFromServer() : showFromTemplates());
  pinChoice();
  drawCharts();
}

function choose(name, value) {
  choice.set(name, value);
  history.replaceState(null, "", `?${choice}`);
  return show();
}

async function refreshLoop() {
  try {
    if (!document.hidden && getSelection().isCollapsed) await show();
  } finally {
    setTimeout(refreshLoop, refreshSeconds * 1000);
  }
}

document.addEventListener("change", ({ target }) => choose(target.name, target.value));
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-subject]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await choose("subject", link.dataset.subject);
  document.querySelector(link.hash).scrollIntoView();
});

if (refreshSeconds) {
  pinChoice();
  drawCharts();
  setTimeout(refreshLoop, refreshSeconds * 1000);
} else {
  show();
}
