// Elements and numbers. Text enters the page only as text nodes, so that a user's words stay words.

const $ = (id) => document.getElementById(id);

function dressed(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => dressed(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) => dressed(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const quiet = (...words) => el("p", { class: "quiet" }, words);
const alarm = (...words) => el("p", { class: "alert" }, words);
const coded = (words) => words.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
const linked = (task) => el("a", { href: `#task=${encodeURIComponent(task)}` }, task);

// Every number on the page passes through here. A label that is a number comes in words, rounded as its answers were.
const count = (n, digits = 0) => n.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => (share == null ? "" : `${count(100 * share, digits)}%`);
const sureness = (share) => (share > 0.999 && share < 1 ? ">99.9%" : percent(share));
const clock = (when) => new Date(when).toLocaleTimeString([], { hourCycle: "h23" });
const dated = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const STATUSES = { open: "open", retired: "retired", needs_expert: "waiting for an expert" };

// Each column is a heading, a function from a row to its cell, and perhaps a class.
function table(rows, ...columns) {
  const head = el("tr", {}, columns.map(([title, , kind = ""]) => el("th", { class: kind, scope: "col" }, title)));
  const line = (row, at) => el("tr", {}, columns.map(([, cell, kind = ""]) => el("td", { class: kind }, cell(row, at))));
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows.map(line)));
}

function track(...spans) {
  const bar = ([from, to, kind = ""]) => el("i", { class: kind, style: { left: `${100 * from}%`, width: `${100 * (to - from)}%` } });
  return el("div", { class: "track" }, spans.map(bar));
}

// Says how much of a list is shown, and offers the rest.
const rest = (shown, all, noun, more) => shown < all && quiet(`These are ${count(shown)} of ${counted(all, noun)}. `,
  el("button", { class: "small", onclick: more }, "Show more"));

