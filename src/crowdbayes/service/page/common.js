// Requests, elements and numbers. Text enters the page only as text nodes, so that a user's words stay words.

const $ = (id) => document.getElementById(id);

function dressed(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => dressed(document.createElement(tag), attributes, children);
const quiet = (...words) => el("p", { class: "quiet" }, words);
const count = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => (share == null ? "" : `${(100 * share).toFixed(digits)}%`);
const sureness = (share) => (share > 0.999 && share < 1 ? ">99.9%" : percent(share));
const clock = (when) => new Date(when).toLocaleTimeString([], { hourCycle: "h23" });
const dated = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const STATUSES = { open: "open", retired: "retired", needs_expert: "for the experts" };

// Each column is a heading, a function from a row to its cell, and perhaps a class.
function table(rows, ...columns) {
  const head = el("tr", {}, columns.map(([title, , kind = ""]) => el("th", { class: kind, scope: "col" }, title)));
  const line = (row, at) => el("tr", {}, columns.map(([, cell, kind = ""]) => el("td", { class: kind }, cell(row, at))));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows.map(line)));
}

function track(...spans) {
  const bar = ([from, to, kind = ""]) => el("i", { class: kind, style: { left: percent(from), width: percent(to - from) } });
  return el("div", { class: "track" }, spans.map(bar));
}

class Refusal extends Error {}

// Addresses are relative, so that a proxy may put the service under a path.
async function request(path, query = {}, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.token}` };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401) signOut();
  const reply = await response.json().catch(() => ({}));
  throw new Refusal(response.status === 401 ? "That is not this service’s token." : reply.detail ?? `The service replied ${response.status}.`);
}

// An id may be a whole number too long for a double.
const exact = (key, value, context) => (key === "task" && typeof value === "number" ? context?.source ?? String(value) : value);
const get = async (path, query) => JSON.parse(await (await request(path, query)).text(), exact);

function complain(error) {
  $("problem").hidden = !error;
  if (error) fill($("problem"), error instanceof Refusal ? error.message : "The service cannot be reached.");
  if (error && !(error instanceof Refusal || error instanceof TypeError)) throw error;
}

const attempt = (action) => (...given) => Promise.resolve(action(...given)).then(() => complain(null), complain);

