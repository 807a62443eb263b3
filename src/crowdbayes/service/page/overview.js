// The campaign as a whole.

let standing = null, counts = null, nClasses = 15;

async function refresh() {
  standing = await get("dashboard/overview", counts ? { since: counts.time } : {}, { patience: "quick" });
  counts = standing.counted ?? counts;
  document.title = `${standing.name} · crowdbayes`;
  fill($("name"), standing.name);
  fill($("my-name"), `${standing.me.name} (${standing.me.role})`);
  fill($("n-waiting"), count(standing.n_mine)).hidden = !standing.n_mine;
  link.notes = [standing.platform && `${standing.in_shadow ? "shadowing" : "connected to"} ${standing.platform}`, standing.learning && "learning"].filter(Boolean);
  if (standing.me.role !== "lead") return;
  drawStanding();
  if (standing.counted) drawCounts();
}

function drawStanding() {
  const { n_tasks: tasks, n_open: open, n_answers: answers, n_waiting: waiting, n_disputed: disputed } = standing;
  const parts = { retired: tasks - open - waiting, needs_expert: waiting, open };
  fill($("progress-words"), `${count(parts.retired)} of ${counted(tasks, "task")} decided, on ${counted(answers, "answer")}`,
    tasks > 0 && ` (${count(answers / tasks, 2)} a task)`);
  fill($("progress"), Object.entries(parts).map(([kind, n]) => el("div", { class: kind, style: { width: `${(100 * n) / (tasks || 1)}%` } })));
  fill($("progress-key"), Object.entries(parts).map(([kind, n]) => el("span", {}, el("i", { class: kind }), `${count(n)} ${STATUSES[kind]}`)));
  const troubles = Object.entries(standing.troubles).map(([what, why]) => `${what} fails, and will be tried again: ${why}`);
  const disputes = disputed ? [`The experts differ on ${counted(disputed, "task")}. Decide under Experts.`] : [];
  redraw($("warnings"), [...troubles, ...disputes, ...(counts?.warnings ?? [])], (all) => all.map((words) => alarm(coded(words))));
  $("start").hidden = answers > 0;
  redraw($("start"), [standing.name, standing.platform, tasks > 0], () => [el("h2", {}, "What to do next"), firstSteps()]);
  redraw($("latest"), standing.latest, (latest) => (!latest.length ? quiet("None yet.") : table(latest,
    ["Task", (one) => linked(one.task)],
    ["Now", (one) => STATUSES[one.status]],
    ["Label", (one) => (one.audit ? el("span", { class: "quiet" }, "hidden") : one.label), "text"],
    ["Confidence", (one) => (one.by_expert ? "expert" : sureness(one.confidence)), "number wide"],
    ["Answers", (one) => count(one.n_answers), "number"])));
}

// Only if it has changed, so that a selection or a click is not lost.
function redraw(node, content, draw) {
  if (node.drawn !== (node.drawn = JSON.stringify(content))) fill(node, draw(content));
}

function firstSteps() {
  if (standing.platform) return el("p", {}, `No answers have come from ${standing.platform} yet. They appear here as soon as somebody works on the project.`);
  const steps = [
    !standing.n_tasks && `Add tasks from a table, with any images or texts: \`crowdbayes campaign add ${standing.name} --tasks tasks.csv\``,
    `Add answers from an export: \`crowdbayes campaign add ${standing.name} answers.csv\``,
    "Or have your platform post each answer to `/api/answers`, as the API page shows.",
  ];
  return [el("p", {}, "This campaign has no answers yet."), el("ul", {}, steps.filter(Boolean).map((step) => el("li", {}, coded(step))))];
}

function drawCounts() {
  if (!counts) return;
  const { summary, history, shadow } = counts;
  fill($("counted-at"), `The saving, the error and what was found were counted on ${dated(1000 * counts.time)}, from ${counted(summary.n_answers, "answer")}.`);
  // A figure that could be anything is not set in large type.
  const figure = ({ estimate, low, high }) => high - low > 0.5 ? quiet(`Too early to say: between ${percent(low)} and ${percent(high)}.`) :
    el("p", {}, el("span", { class: "figure" }, percent(estimate)), el("span", { class: "quiet whole" }, `95% interval: ${percent(low)} to ${percent(high)}`));
  const cost = summary.cost == null ? "" : ` The answers have cost ${count(summary.cost, 2)}.`;
  fill($("saving"), !summary.n_answers ? quiet("No answers yet.") : [figure(summary.saving),
    quiet(`${summary.n_open ? "By the end, against" : "Against"} ${count(summary.full_length, summary.full_length % 1 ? 1 : 0)} answers a task.${cost}`)]);
  const { error, disagreement } = summary, unverified = summary.target != null && !summary.verified;
  fill($("error"), summary.n_open === summary.n_tasks ? quiet("No task has retired yet.") : [
    error.estimate == null ? el("p", {}, "Not measured yet.") : figure(error),
    quiet(unverified && [el("span", { class: "badge" }, "unverified"), " "], coded(counts.rests_on)),
    disagreement.estimate != null && quiet("A few control tasks get every answer, however sure their label is. On those, stopping early ",
      `would have changed ${percent(disagreement.estimate)} of the labels (${percent(disagreement.low)} to ${percent(disagreement.high)}).`)]);
  const decided = history.filter((point) => point.basis === "experts");
  chart($("saving-chart"), history, "saving", 1);
  chart($("error-chart"), decided, "error", Math.min(Math.max(1.3 * summary.error.high, ...decided.map((point) => point.error.estimate)), 1));
  drawFound();
  drawTeam();
  $("shadow").hidden = !shadow;
  if (shadow) drawShadow(shadow);
  const aside = Object.entries(counts.aside).map(([reason, n]) => `${count(n)} × ${reason}`);
  fill($("aside"), aside.length > 0 && `Set aside, and not counted: ${aside.join("; ")}.`);
}

function drawFound() {
  const { classes, tallied, summary } = counts, sizes = classes.map(([, n]) => n), most = sizes.reduce((a, b) => Math.max(a, b), 1);
  const whole = tallied.unit === "Tasks" ? summary.n_retired : sizes.reduce((a, b) => a + b, 0);
  const shown = classes.length <= 60 ? classes : classes.slice(0, nClasses);
  fill($("classes-title"), tallied.title);
  fill($("classes"), !summary.n_retired ? quiet("No task has retired yet.") : [table(shown,
    [tallied.name, ([name]) => name, tallied.ordered ? "" : "text"], ["", ([, n]) => n > 0 && track([0, n / most]), "bar"],
    [tallied.unit, ([, n]) => count(n), "number"], ["Share", ([, n]) => percent(n / (whole || 1)), "number"]),
  rest(shown.length, classes.length, "row", () => drawFound(nClasses *= 10))]);
}

function drawTeam() {
  const { team, experts_agreement: { n, mean } } = counts;
  fill($("team"), team.length > 0 && table(team, ["Name", (one) => one.name, "text"], ["Role", (one) => one.role + (one.revoked ? ", revoked" : "")],
    ["Tasks judged", (one) => count(one.n_judged), "number"]),
  n > 0 && el("p", {}, `On the ${counted(n, "task")} that went to two experts, their verdicts agree ${percent(mean, 0)}.`),
  quiet(coded(`Each expert gets a token of their own from \`crowdbayes team add ${standing.name} NAME --role expert\`.`)));
}

function drawShadow({ used, spared, compared, changed }) {
  fill($("shadow"), el("h2", {}, "Shadow run"),
    el("p", {}, el("span", { class: "figure" }, percent(spared / (used + spared || 1))),
      `${count(spared)} of the project’s ${counted(used + spared, "answer")} would not have been asked for.`),
    quiet(`They would change ${count(changed)} of the ${counted(compared, "retired label")} that they were for. `,
      "Nothing is sent to the platform. The rest of this page shows the campaign as it would have run."));
}

async function download(name, ending, button) {
  button.disabled = true;
  try {
    const address = URL.createObjectURL(await request("dashboard/download", { table: name, ending }, { patience: "download", read: "blob" }));
    el("a", { href: address, download: `${name}.${ending}` }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  } finally {
    button.disabled = false;
  }
}

function offerDownloads() {
  const ending = el("select", { "aria-label": "Format" }, el("option", { value: "csv" }, "CSV"), el("option", { value: "xlsx" }, "Excel"));
  const titles = { labels: "Labels", answers: "Answers", events: "Decisions", verdicts: "Verdicts", workers: "Workers", aside: "Set aside" };
  const button = ([name, title]) => el("button", { onclick: attempt((event) => download(name, ending.value, event.target)) }, title);
  fill($("downloads"), Object.entries(titles).map(button), ending);
}

