// The experts' queue. One key gives a verdict, and Z takes it back.

const KEYS = "1234567890qwertyuiopasdfghjklxcvbnm", NOT_APPLICABLE = "not applicable";
const queue = { tasks: [], questions: [], done: [], skipped: new Set(), keys: new Map(), busy: false };

// Only one change is under way at a time, so a key that is pressed twice cannot judge a task that nobody has seen.
const alone = (action) => attempt(async (...given) => {
  if (queue.busy) return;
  queue.busy = true;
  try {
    await action(...given);
  } finally {
    queue.busy = false;
    $("undo").disabled = !queue.done.length;
  }
});

async function advance() {
  if (!queue.tasks.length) {
    const found = await get("dashboard/queue", { n: Math.min(queue.skipped.size + 20, 100) });
    if (found.tasks.every((one) => queue.skipped.has(one.task))) queue.skipped.clear();
    queue.tasks = found.tasks.filter((one) => !queue.skipped.has(one.task));
    queue.questions = found.questions;
  }
  const [task, next] = queue.tasks;
  queue.keys.clear();
  $("skip").disabled = !task;
  fill($("case"), !task ? quiet("No task needs an expert now.") : [
    el("h2", {}, `Task ${task.task} `, task.audit && el("span", { class: "badge" }, "audit")),
    quiet(task.audit ? "Drawn at random to measure the error, so the crowd’s label is hidden."
      : task.answers_used ? `The crowd leans to ${task.label}, with ${sureness(task.confidence)} confidence after ${counted(task.answers_used, "answer")}.`
        : "Nobody has answered it."),
    task.media.length ? mediaOf(task.task, task.media) : quiet("This task came with no image, sound or text."),
    ballot()]);
  for (const { kind, value } of next?.media ?? []) if (kind === "image" && /^https?:/i.test(value)) new Image().src = value;
}

function keyed(words, action, key = KEYS[queue.keys.size], kind = "") {
  const button = el("button", { class: kind, onclick: () => action(button) }, key && [el("kbd", {}, key.length > 1 ? key : key.toUpperCase()), " "], words);
  if (key) queue.keys.set(key.toLowerCase(), button);
  return button;
}

// A number or other text, or marks as "x y", or "x y width height", with a semicolon between two.
function typedBallot(kind) {
  const hint = kind === "marks" ? "x y, or x y width height, for each object, parted by ;" : "The true value";
  const field = el("input", { placeholder: hint, "aria-label": hint, size: kind === "number" ? 16 : 56 });
  const mark = (words) => Object.fromEntries(words.trim().split(/[\s,]+/).map((word, at) => [["x", "y", "width", "height"][at], word]));
  const said = () => (kind !== "marks" ? field.value : JSON.stringify(field.value.split(";").filter((one) => one.trim()).map(mark)));
  queueMicrotask(() => field.focus());
  return [el("div", { class: "row wrap choices" }, field), kind === "marks" && quiet("With nothing typed, the verdict is that there are no objects."),
    keyed("Give this verdict", () => judge([{ label: said() }]), "Enter", "primary")];
}

function ballot() {
  if (queue.questions[0].typed) return typedBallot(queue.questions[0].typed);
  const { questions } = queue, said = new Map(questions.filter((one) => one.none).map((one) => [one.name, new Set()]));
  const atOnce = questions.length === 1 && !questions[0].none;
  const part = ({ name, choices, none, branch }) => {
    const row = el("div", { class: "row wrap choices" }), others = el("input", { placeholder: "Other choices, parted by ;", "aria-label": "Other choices" });
    const fresh = el("input", { type: "checkbox" }), typed = () => others.value.split(";").filter((one) => one.trim());
    const choose = (choice) => (button) => {
      if (atOnce) return judge([{ question: name, label: choice }]);
      const ticks = none && choice !== NOT_APPLICABLE && (said.get(name) instanceof Set ? said.get(name) : new Set());
      if (ticks && !ticks.delete(choice)) ticks.add(choice);
      said.set(name, ticks || choice);
      for (const one of row.querySelectorAll("button")) if (!ticks || one.dataset.alone) one.setAttribute("aria-pressed", false);
      button.dataset.alone = ticks ? "" : "yes";
      return button.setAttribute("aria-pressed", !ticks || ticks.has(choice));
    };
    fill(row, [...choices, ...(branch ? [NOT_APPLICABLE] : [])].map((choice) => keyed(choice, choose(choice))), none != null && [others, el("label", { class: "row" }, fresh, "These are new to the project")]);
    const label = () => (said.get(name) instanceof Set ? [...said.get(name), ...typed()].join(";").replace(/^[;\s]*$/, none) : said.get(name));
    return { name, label, added: () => (fresh.checked ? typed() : []), nodes: [questions.length > 1 && el("h3", {}, name), row, none != null && quiet(`With nothing ticked, the verdict is “${none}”.`)] };
  };
  const parts = questions.map(part);
  const send = () => judge(parts.filter((one) => one.label() != null).map((one) => ({ question: one.name, label: one.label(), new_choices: one.added() })));
  return [parts.map((one) => one.nodes), !atOnce && keyed("Give this verdict", send, "Enter", "primary")];
}

const judge = alone(async (rows) => {
  const [task] = queue.tasks;
  if (!rows.length) throw new Refusal("Choose an answer to each question.");
  const send = (more) => request("api/verdicts", {}, { method: "POST", body: JSON.stringify(rows.map((row) => ({ task: task.task, ...row, ...more }))) });
  if ((await (await send()).json()).queried) {
    if (!confirm(`${rows[0].label} is far from every answer to this task. Is it right?`)) return void (await request("api/verdicts", { task: task.task }, { method: "DELETE" }));
    await send({ confirmed: true });
  }
  queue.done.push(queue.tasks.shift());
  fill($("last-verdict"), `Task ${task.task}: ${rows.map((row) => row.label).join(", ")}`);
  await advance();
});

const undo = alone(async () => {
  const task = queue.done.at(-1);
  if (!task) return;
  await request("api/verdicts", { task: task.task }, { method: "DELETE" });
  queue.tasks.unshift(queue.done.pop());
  fill($("last-verdict"), `Undid the verdict on task ${task.task}`);
  await advance();
});

const skip = alone(async () => {
  if (queue.tasks.length) queue.skipped.add(queue.tasks.shift().task);
  await advance();
});

function press(event) {
  if ($("experts-view").hidden || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  const key = event.key.toLowerCase(), button = { z: $("undo"), arrowright: $("skip") }[key] ?? queue.keys.get(key);
  if (!(button instanceof Element) || (event.target.matches("input") ? key !== "enter" : key === "enter" && event.target.matches("a, #undo, #skip"))) return;
  event.preventDefault();
  button.click();
}

