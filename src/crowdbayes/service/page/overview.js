// The campaign as a whole, and its workers.

let standing = null, counts = null, drawnEvent = null;

async function refresh() {
  standing = await get("dashboard/overview", counts ? { since: counts.time } : {});
  counts = standing.counted ?? counts;
  document.title = `${standing.name} · crowdbayes`;
  fill($("name"), standing.name);
  const platform = standing.platform && `${standing.in_shadow ? "shadowing" : "connected to"} ${standing.platform}`;
  fill($("pulse"), [platform, standing.learning && "learning", `live at ${clock(Date.now())}`].filter(Boolean).join(" · "));
  drawStanding();
  if (standing.counted) drawCounts();
}

function drawStanding() {
  const { n_tasks: tasks, n_open: open, n_answers: answers, n_waiting: waiting } = standing;
  const parts = { retired: tasks - open - waiting, needs_expert: waiting, open };
  fill($("progress-words"), `${count(tasks - open)} of ${counted(tasks, "task")} decided, on ${counted(answers, "answer")}`,
    tasks > 0 && ` (${(answers / tasks).toFixed(2)} a task)`);
  fill($("progress"), Object.entries(parts).map(([kind, n]) => el("div", { class: kind, style: { width: percent(n / (tasks || 1), 2) } })));
  fill($("progress-key"), Object.entries(parts).map(([kind, n]) => el("span", {}, el("i", { class: kind }), `${count(n)} ${STATUSES[kind]}`)));
  fill($("n-waiting"), count(waiting)).hidden = !waiting;
  const troubles = Object.entries(standing.troubles).map(([what, why]) => `${what} fails, and will be tried again: ${why}`);
  fill($("warnings"), [...troubles, ...(counts?.warnings ?? [])].map((words) => el("p", { class: "alert" }, words)));
  if (drawnEvent === (drawnEvent = standing.latest[0]?.id)) return;
  fill($("latest"), !standing.latest.length ? quiet("None yet.") : table(standing.latest,
    ["Task", (event) => el("a", { href: `#task=${encodeURIComponent(event.task)}` }, event.task)],
    ["Now", (event) => STATUSES[event.status]],
    ["Label", (event) => event.status !== "open" && event.label != null && String(event.label)],
    ["Confidence", (event) => event.status !== "open" && event.confidence != null && sureness(event.confidence), "number wide"],
    ["Answers", (event) => event.answers_used, "number"]));
}

function drawCounts() {
  if (!counts) return;
  const { summary, history, classes, shadow } = counts;
  // A figure that could be anything is not set in large type.
  const figure = ({ estimate, low, high }) => high - low > 0.5 ? quiet(`Too early to say: between ${percent(low)} and ${percent(high)}.`) :
    el("p", {}, el("span", { class: "figure" }, percent(estimate)), el("span", { class: "quiet whole" }, `95% interval: ${percent(low)} to ${percent(high)}`));
  const cost = summary.cost == null ? "" : ` The answers have cost ${summary.cost.toLocaleString("en", { maximumFractionDigits: 2 })}.`;
  fill($("saving"), !summary.n_answers ? quiet("No answers yet.") : [figure(summary.saving),
    quiet(`${summary.n_open ? "By the end, against" : "Against"} ${+summary.full_length.toFixed(1)} answers a task.${cost}`)]);
  const { error, disagreement } = summary, unverified = summary.target != null && !summary.verified;
  const commands = (words) => words.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
  fill($("error"), summary.n_open === summary.n_tasks ? quiet("No task has retired yet.") : [
    error.estimate == null ? el("p", {}, "Not measured yet.") : figure(error),
    quiet(unverified && [el("span", { class: "badge" }, "unverified"), " "], commands(counts.rests_on)),
    disagreement.estimate != null && quiet(`Disagreement with the full crowd, a floor for the error: ${percent(disagreement.estimate)} `,
      `(${percent(disagreement.low)} to ${percent(disagreement.high)}).`)]);
  const decided = history.filter((point) => point.basis === "experts");
  chart($("saving-chart"), history, "saving", 1);
  chart($("error-chart"), decided, "error", Math.min(Math.max(1.3 * summary.error.high, ...decided.map((point) => point.error.estimate)), 1));
  fill($("classes"), !summary.n_retired ? quiet("No task has retired yet.") : table(classes,
    ["Class", ([name]) => name], ["", ([, n]) => track([0, n / (classes[0][1] || 1)]), "bar"],
    ["Tasks", ([, n]) => count(n), "number"], ["Share", ([, n]) => percent(n / summary.n_retired), "number"]));
  $("shadow").hidden = !shadow;
  if (shadow) drawShadow(shadow);
  const aside = Object.entries(counts.aside).map(([reason, n]) => `${count(n)} × ${reason}`);
  fill($("aside"), aside.length > 0 && `Set aside, and not counted: ${aside.join("; ")}.`);
  drawWorkers();
}

function drawShadow({ used, spared, compared, changed }) {
  fill($("shadow"), el("h2", {}, "Shadow run"),
    el("p", {}, el("span", { class: "figure" }, percent(spared / (used + spared || 1))),
      `${count(spared)} of the project’s ${counted(used + spared, "answer")} would not have been asked for.`),
    quiet(`They would change ${count(changed)} of the ${counted(compared, "retired label")} that they were for. `,
      "Nothing is sent to the platform. The rest of this page shows the campaign as it would have run."));
}

function drawWorkers() {
  const { workers, n_workers: n, n_warned: warned } = counts;
  fill($("workers-words"), `${counted(n, "worker")}, ${count(warned)} with a warning. `,
    n > workers.length && `These are the first ${workers.length}; the download has all. `,
    "Accuracy is the model’s estimate, with its 95% interval. A worker with a warning already counts for less.");
  const range = (one) => one.accuracy_low != null && `${percent(one.accuracy_low, 0)} to ${percent(one.accuracy_high, 0)}`;
  const spans = ({ accuracy, accuracy_low: low, accuracy_high: high }) => track([low ?? 0, high ?? accuracy, "range"], [accuracy, accuracy]);
  fill($("worker-table"), n > 0 && table(workers,
    ["Worker", (one) => [one.worker, one.warning && [" ", el("span", { class: "badge" }, one.warning)]]],
    ["Answers", (one) => count(one.n_answers), "number"], ["Accuracy", (one) => percent(one.accuracy, 0), "number"],
    ["Interval", range, "number wide"], ["", (one) => one.accuracy != null && spans(one), "bar wide"]));
}

async function download(name, ending, button) {
  button.disabled = true;
  try {
    const address = URL.createObjectURL(await (await request("dashboard/download", { table: name, ending })).blob());
    el("a", { href: address, download: `${name}.${ending}` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  } finally {
    button.disabled = false;
  }
}

function offerDownloads() {
  const ending = el("select", { "aria-label": "Format" }, el("option", { value: "csv" }, "CSV"), el("option", { value: "xlsx" }, "Excel"));
  const titles = { labels: "Labels", answers: "Answers", events: "Decisions", workers: "Workers", aside: "Set aside" };
  const button = ([name, title]) => el("button", { onclick: attempt((event) => download(name, ending.value, event.target)) }, title);
  fill($("downloads"), Object.entries(titles).map(button), ending);
}

