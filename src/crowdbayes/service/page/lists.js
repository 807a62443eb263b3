// All of the workers, and the doubtful tasks. Each is fetched again when the campaign has been counted anew.

const people = { rows: [], by: "warning", rising: false, n: 100, time: null }, doubts = { n: 50, time: null };

async function loadWorkers() {
  [people.rows, people.time] = [await get("dashboard/workers"), counts?.time];
  drawWorkers();
}

function drawWorkers() {
  const { rows, by, rising, n } = people, sought = $("worker-search").value.trim().toLowerCase();
  const found = rows.filter((one) => `${one.worker} ${one.warning}`.toLowerCase().includes(sought));
  const value = (one) => (by === "warning" ? one.warning !== "" : one[by]), names = new Intl.Collator([], { numeric: true });
  const compare = (a, b) => (by === "worker" ? names.compare(a, b) : a - b) * (rising ? 1 : -1);
  found.sort((a, b) => (value(a) == null) - (value(b) == null) || compare(value(a), value(b)));
  const heading = (words, name) => el("button", { onclick: () => drawWorkers(Object.assign(people, { by: name, rising: by === name ? !rising : name !== "n_answers" })) },
    words, by === name ? (rising ? " ▲" : " ▼") : "");
  const ranged = rows.some((one) => one.accuracy_low != null);
  fill($("workers-words"), `${counted(rows.length, "worker")}, ${count(rows.filter((one) => one.warning).length)} with a warning. `,
    `Accuracy is the model’s estimate${ranged ? ", with its 95% interval" : ""}. A worker with a warning already counts for less. Click a heading to sort.`);
  const range = (one) => one.accuracy_low != null && `${percent(one.accuracy_low, 0)} to ${percent(one.accuracy_high, 0)}`;
  const bar = ({ accuracy, accuracy_low: low, accuracy_high: high }) => track([low ?? 0, high ?? accuracy, "range"], [accuracy, accuracy]);
  fill($("worker-table"), !found.length ? quiet(rows.length ? "No worker matches that." : "Nobody has answered yet.") : [table(found.slice(0, n),
    [heading("Worker", "worker"), (one) => [el("span", { class: "id" }, one.worker), one.warning && [" ", el("span", { class: "badge" }, one.warning)]]],
    [heading("Answers", "n_answers"), (one) => count(one.n_answers), "number"], [heading("Accuracy", "accuracy"), (one) => percent(one.accuracy, 0), "number"],
    [ranged ? "Interval" : "", range, "number wide"], ["", (one) => one.accuracy != null && bar(one), "bar wide"]),
  rest(n, found.length, "worker", () => drawWorkers(people.n *= 5))]);
}

async function loadDoubtful() {
  const { n, tasks } = await get("dashboard/doubtful", { n: doubts.n });
  doubts.time = counts?.time;
  const more = attempt(() => loadDoubtful(doubts.n = Math.min(5 * doubts.n, 10000)));
  fill($("doubtful-list"), !n ? quiet("No task that has stopped is in doubt.") : [
    quiet("These tasks get no more answers, and their labels are not sure. The least sure come first."),
    tasks.map((one) => el("div", { class: "doubt" }, el("p", { class: "id" }, linked(one.task), ": ", standingOf(one)), quiet(one.why))),
    rest(tasks.length, n, "task", more)]);
}

function standingOf(task) {
  if (task.disputed) return "The experts differ, so it waits for a lead.";
  const sure = task.by_expert ? "by an expert’s verdict" : `${sureness(task.confidence)} sure`;
  return task.label == null ? `It has no label, and is ${STATUSES[task.status]}.` : [el("b", {}, task.label), `, ${sure}. It is ${STATUSES[task.status]}.`];
}

