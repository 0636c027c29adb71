// The reader's choice lives in the address. The live page asks the server for what it shows;
// the report finds it among its <template> elements.
const refreshSeconds = Number(document.body.dataset.refresh);
const choice = new URLSearchParams(location.search);
const drawn = new WeakMap();
let latestRequest = 0;

function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    if (drawn.get(chart) === chart.dataset.figure) continue;
    drawn.set(chart, chart.dataset.figure);
    const { data, layout } = JSON.parse(chart.dataset.figure);
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger must scroll
    if (!chart.firstChild) chart.append(document.createElement("div"));
    const config = { displayModeBar: false, responsive: true, showTips: false };
    Plotly.react(chart.firstChild, data, layout, { ...config, doubleClick: "reset" });
  }
}

// Change `old` in place until it reads as `fresh`, so that scroll, focus, zoom and whatever is
// unfolded stay as the reader left them.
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
  const spare = Map.groupBy(old.childNodes, key);
  const nodes = [...fresh.childNodes].map((node) => {
    const kept = spare.get(key(node))?.shift();
    if (kept) morph(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element would cost it its focus, so only text is moved around elements.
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

// The default is the widest gap, which must not change under the reader.
function holdChoice() {
  for (const select of document.querySelectorAll("#subject, #grain")) {
    if (!choice.has(select.name)) choice.set(select.name, select.value);
  }
}

async function show() {
  await (refreshSeconds ? showFromServer() : showFromTemplates());
  holdChoice();
  drawCharts();
}

function choose(name, value) {
  choice.set(name, value);
  history.replaceState(null, "", `?${choice}`);
  return show();
}

async function keepFresh() {
  try {
    if (!document.hidden && getSelection().isCollapsed) await show();
  } finally {
    setTimeout(keepFresh, refreshSeconds * 1000);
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
  holdChoice();
  drawCharts();
  setTimeout(keepFresh, refreshSeconds * 1000);
} else {
  show();
}
