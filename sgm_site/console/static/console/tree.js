// Draws the org tree from the page's JSON. Only open branches are in the document, and names go in as text.
const ICONS = { org: "domain", team: "groups", workspace: "smart_toy" };
const OPEN_AT_FIRST = 60; // rows
const MATCHES_SHOWN = 200;

const list = document.getElementById("tree");
const search = document.getElementById("tree-search");
const statusLine = document.getElementById("tree-status");
const editable = "editable" in list.dataset;

const nodes = new Map();
for (const [id, address, name, parentId, archived, count, conflicts] of JSON.parse(document.getElementById("tree-nodes").textContent)) {
  const parent = nodes.get(parentId);
  const node = { address, name, parent, archived, count, conflicts, total: 0, kind: address.split(":")[0], children: [] };
  nodes.set(id, node);
  parent?.children.push(node);
  for (const above of lineage(node)) above.total += count;
}
const all = [...nodes.values()];
const byKindAndName = new Intl.Collator(undefined, { numeric: true }).compare;
for (const node of all) node.children.sort((a, b) => byKindAndName(a.kind + a.name, b.kind + b.name));
const [root] = all;
const linked = all.find((node) => `#${node.address}` === location.hash);
let found = null; // while searching: the matches and their ancestors
let dragged = null;

function lineage(node) {
  return node ? [node, ...lineage(node.parent)] : [];
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function icon(name) {
  return Object.assign(element("span", "material-symbols-outlined", name), { ariaHidden: "true" });
}

function link(className, path, label, ...children) {
  return Object.assign(element("a", className, ...children), { href: list.dataset.url + path, ariaLabel: label, draggable: false });
}

function draw(node) {
  const row = element("div", `node ${node.kind}`);
  const item = element("li", "", row);
  row.dataset.address = node.address;
  row.classList.toggle("archived", lineage(node).some((above) => above.archived));
  row.classList.toggle("linked", node === linked);

  const children = found ? node.children.filter((child) => found.has(child)) : node.children;
  const toggle = element(children.length ? "button" : "span", "toggle");
  const setOpen = (open) => {
    toggle.ariaExpanded = open;
    item.replaceChildren(row, ...(open ? [element("ul", "", ...children.map(draw))] : []));
  };
  row.append(toggle, icon(ICONS[node.kind]), link("name", `${node.address}/`, null, node.name));
  row.append(element("span", `address ${node.kind}`, node.address));
  if (node.archived) row.append(element("span", "badge bad", "archived"));
  if (node.conflicts) row.append(conflictBadge(node));
  row.append(tools(node));
  if (node.total > node.count) row.append(element("span", "small subtle wide", `${(node.total - node.count).toLocaleString("en")} below`));
  row.append(element("span", "count", node.count.toLocaleString("en")));
  if (editable) allowDragging(row, node);
  if (children.length) {
    toggle.append(icon("chevron_right"));
    toggle.ariaLabel = `Children of ${node.name}`;
    toggle.onclick = () => {
      setOpen((node.open = toggle.ariaExpanded !== "true"));
      toggle.focus();
    };
    setOpen(Boolean(found || node.open));
  }
  return item;
}

function conflictBadge(node) {
  const words = counted(node.conflicts, "conflict");
  const badge = element("a", "badge warning", icon("warning"), words);
  return Object.assign(badge, { href: `${list.dataset.healthUrl}?namespace=${node.address}`, ariaLabel: `${words} in ${node.name}`, draggable: false });
}

function tools(node) {
  const box = element("span", "tools");
  if (editable && node.kind !== "workspace") box.append(link("", `new/?parent=${node.address}`, `Add a child to ${node.name}`, "Add child"));
  if (editable && node.parent) box.append(link("", `${node.address}/move/`, `Move ${node.name}`, "Move"));
  return box;
}

function allowDragging(row, node) {
  row.draggable = Boolean(node.parent);
  row.ondragstart = (event) => {
    dragged = node;
    event.dataTransfer.setData("text/plain", node.address);
  };
  row.ondragend = () => (dragged = null);
  row.ondragover = (event) => {
    if (!dragged || node.kind === "workspace" || dragged.parent === node || lineage(node).includes(dragged)) return;
    event.preventDefault();
    row.classList.add("target");
  };
  row.ondragleave = () => row.classList.remove("target");
  row.ondrop = (event) => {
    event.preventDefault();
    row.classList.remove("target");
    location.assign(`${list.dataset.url}${dragged.address}/move/?parent=${node.address}`);
  };
}

function redraw() {
  const wanted = search.value.trim().toLowerCase();
  if (wanted) {
    const matches = all.filter((node) => `${node.name}\n${node.address}`.toLowerCase().includes(wanted));
    found = new Set(matches.slice(0, MATCHES_SHOWN).flatMap(lineage));
    statusLine.textContent = `Found ${counted(matches.length, "node")}${matches.length > MATCHES_SHOWN ? `; showing ${MATCHES_SHOWN}` : ""}`;
  } else {
    found = null;
    statusLine.textContent = ["team", "workspace"].map((kind) => counted(all.filter((node) => node.kind === kind).length, kind)).join(", ");
  }
  list.replaceChildren(draw(root));
}

function openAll(open) {
  for (const node of all) node.open = open || node === root;
  search.value = "";
  redraw();
}

// Opens whole levels while they fit.
for (let level = [root], rows = 0; level.length; ) {
  const below = level.flatMap((node) => node.children);
  if ((rows += below.length) > OPEN_AT_FIRST && level[0] !== root) break;
  for (const node of level) node.open = true;
  level = below;
}
for (const node of lineage(linked)) node.open = true;
search.oninput = redraw;
document.getElementById("tree-expand").onclick = () => openAll(true);
document.getElementById("tree-collapse").onclick = () => openAll(false);
redraw();
requestAnimationFrame(() => list.querySelector(".linked")?.scrollIntoView({ block: "nearest" }));
