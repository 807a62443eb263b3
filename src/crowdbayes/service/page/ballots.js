// A ballot for each kind of answer. Each function takes a form (see judging.js) and a question, and returns the ballot's
// nodes, with rows(), which gives the verdict or throws a Refusal.

const DIGITS = "1234567890", LETTERS = "qwertyuiopasdfghjklxcvbnm", NOT_APPLICABLE = "not applicable";
const plain = (label) => [{ label }];
const parted = (words) => words.split(";").map((one) => one.trim()).filter(Boolean);
const row = (...nodes) => el("div", { class: "row wrap choices" }, nodes);

// A choice of one character has that key. Where any choice is a number, no digit stands for another choice.
function keysFor(form, choices) {
  const free = (key) => !form.keys.has(key), own = choices.map((choice) => choice.toLowerCase());
  const named = own.map((key, at) => key.length === 1 && (DIGITS + LETTERS).includes(key) && free(key) && own.indexOf(key) === at && key);
  const spare = [...(own.some((one) => /^[-+]?\d/.test(one)) ? "" : DIGITS), ...LETTERS].filter((key) => free(key) && !named.includes(key));
  return named.map((key) => key || spare.shift());
}

function buttons(form, choices, action, titles = choices) {
  return keysFor(form, choices).map((key, at) => keyed(form, titles[at], key, (button) => action(choices[at], button)));
}

function keyed(form, words, key, action, kind) {
  const button = el("button", { class: kind, onclick: () => action(button) }, key && [el("kbd", {}, key.length > 1 ? key : key.toUpperCase()), " "], words);
  if (key) form.keys.set(key.toLowerCase(), button);
  return button;
}

function oneChoice(form, { name, choices, titles }) {
  const give = (choice) => form.give(() => [{ question: name, label: choice }], choice);
  return { nodes: row(buttons(form, choices, give, titles)) };
}

function questionnaire(form, questions) {
  const parts = questions.map((question) => questionPart(form, question, questions.length > 1));
  const rows = () => {
    const said = parts.map((part) => part.said()).filter((one) => one.label != null);
    if (!said.length) throw new Refusal("Choose an answer to each question first.");
    return said;
  };
  return { nodes: parts.map((part) => part.nodes), rows };
}

function questionPart(form, { name, choices, none, branch }, titled) {
  const ticks = new Set(), others = el("input", { placeholder: "Other choices, parted by ;", "aria-label": "Other choices" });
  const fresh = el("input", { type: "checkbox" }), all = [...choices, ...(branch ? [NOT_APPLICABLE] : [])];
  const choose = (choice) => {
    const was = ticks.delete(choice);
    if (none == null || choice === NOT_APPLICABLE || ticks.has(NOT_APPLICABLE)) ticks.clear();
    if (!was || none == null) ticks.add(choice);
    own.forEach((button, at) => button.setAttribute("aria-pressed", ticks.has(all[at])));
    form.touch();
  };
  const own = buttons(form, all, choose);
  const label = () => (none == null || ticks.has(NOT_APPLICABLE) ? [...ticks][0] : [...ticks, ...parted(others.value)].join(";") || none);
  return {
    said: () => ({ question: name, label: label(), new_choices: fresh.checked ? parted(others.value) : [] }),
    nodes: [titled && el("h3", {}, name), row(own), none != null && [row(others, el("label", { class: "row" }, fresh, "These are new to the project")),
      quiet(`With nothing ticked, the verdict is “${none}”.`)]],
  };
}

function numberBallot() {
  const field = el("input", { placeholder: "The true value", "aria-label": "The true value", inputmode: "decimal", "data-number": "" });
  const rows = () => {
    const typed = field.value.replace(/\s/g, "").replace("−", "-");
    if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed)) throw new Refusal(`${typed} could mean ${typed.replace(",", "")} or ${typed.replace(",", ".")}. Type one of those.`);
    const value = typed ? Number(/^[-+]?\d{1,3}(,\d{3})+(\.\d*)?$/.test(typed) && !typed.startsWith("0") ? typed.replaceAll(",", "") : typed.replace(",", ".")) : NaN;
    if (!Number.isFinite(value)) throw new Refusal("Type a number, such as 12 or 3.5.");
    return plain(value);
  };
  return { nodes: row(field), field, rows };
}

function textBallot(form) {
  const field = el("textarea", { rows: 4, "aria-label": "The true text" }, form.task.stored);
  const rows = () => {
    if (!field.value.trim()) throw new Refusal("Type the text first.");
    return plain(field.value);
  };
  return { nodes: [field, quiet("Shift and Enter starts a new line. After Escape, Z undoes and → skips.")], field, rows };
}

function rankBallot(form, { choices }) {
  let groups = [];
  const tie = el("input", { type: "checkbox" }), shown = el("ol");
  const draw = () => {
    fill(shown, groups.map((group) => el("li", { class: "id" }, group.join(" = "))));
    own.forEach((button, at) => { button.disabled = groups.flat().includes(choices[at]); });
  };
  const own = buttons(form, choices, (item) => {
    if (tie.checked && groups.length) groups.at(-1).push(item);
    else groups.push([item]);
    tie.checked = false;
    form.touch(draw());
  });
  const rows = () => {
    if (!groups.length) throw new Refusal("Choose the items in order first.");
    return plain(JSON.stringify(groups));
  };
  const again = el("button", { onclick: () => draw(groups = []) }, "Start again");
  return { nodes: [quiet("Choose the items from the best to the worst."), row(own), shown, row(el("label", { class: "row" }, tie, "The next ties with the last"), again)], rows };
}

// For parts whose image or text the page does not have. parse takes the words of one part.
function typedParts(hint, start, parse) {
  const field = el("input", { placeholder: hint, "aria-label": hint, value: start.join("; ") });
  const read = (words) => parse(words) ?? (() => { throw new Refusal(`“${words}” cannot be read. ${hint}.`); })();
  return { nodes: [quiet(`${hint}. With nothing typed, the verdict is that there are none.`), row(field)], field, rows: () => plain(JSON.stringify(parted(field.value).map(read))) };
}

// The numbers that some words start with, and the rest.
function numbersAndLabel(words) {
  const [, numbers, label] = /^((?:[-+]?[\d.]+(?:[\s,]+|$))*)(.*)$/.exec(words);
  return [numbers.split(/[\s,]+/).filter(Boolean).map(Number), label.trim() || null];
}

const removable = (parts, named, draw) => row(parts.map((part, at) => el("button", { class: "small", onclick: () => draw(parts.splice(at, 1)) }, `Remove ${named(part, at)}`)));

