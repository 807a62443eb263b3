// One task, answer by answer, with its verdicts and a form to correct them.

const CAUSES = {
  answers: "its answers", tasks: "its prior", refit: "what the model learned", budget: "the budget", closed: "being closed", verdict: "a verdict",
  audit: "the audit", undo: "a verdict undone", correction: "an answer that was changed or deleted", migration: "an earlier release",
};
const tale = { task: null, form: null };

async function openStory(task) {
  Object.assign(tale, { task: null, form: null });
  for (const id of ["story", "correction"]) redraw($(id), null, () => null);
  [$("task-id").value, $("correct").hidden, $("correct").open] = [task, true, false];
  if (task) await tellStory(task);
}

async function tellStory(task = tale.task) {
  if (task == null) return;
  const story = await get("dashboard/story", { task });
  if (task !== (tale.task ?? new URLSearchParams(location.hash.slice(1)).get("task"))) return;  // another was asked for meanwhile
  if (!tale.form || !$("correct").open) {
    redraw($("correction"), [task, story.questions, story.stored], () => (tale.form = formFor(story, corrected)).node);
  }
  if (tale.task == null || tale.stored !== story.stored) [tale.media, tale.stored] = [formFor(story).media, story.stored];  // with the label drawn on it
  [tale.task, $("correct").hidden] = [task, false];
  redraw($("story"), story, () => el("div", { class: "card" }, el("h2", {}, `Task ${story.task}`), tale.media, story.audit
    ? quiet("This task was drawn at random to measure the error. Its answers and label stay hidden until it is judged.") : told(story)));
}

async function corrected() {
  $("correct").open = false;
  await tellStory();
}

function told(story) {
  const when = (one) => one.time != null && dated(1000 * one.time), me = standing.me.name;
  const withdraw = attempt(async () => {
    await request("api/verdicts", { task: story.task }, { method: "DELETE" });
    await tellStory();
  });
  const state = (one, at) => (one.withdrawn ? "withdrawn" : story.verdicts.slice(at + 1).some((later) => later.author === one.author) && "corrected");
  return [el("p", { class: "lead" }, standingOf(story)), quiet(story.why),
    story.control && quiet("This is a control task: one of a few that get every answer, to show what stopping early costs."),
    story.verdicts.length > 0 && [el("h3", {}, "Verdicts"), table(story.verdicts, ["By", (one) => one.author, "text"],
      ["Verdict", (one, at) => (state(one, at) ? [el("span", { class: "gone" }, one.label), ` ${state(one, at)}`] : one.label), "text"], ["Time", when])],
    story.verdicts.some((one) => one.author === me && !one.withdrawn) && el("p", {}, el("button", { onclick: withdraw }, "Withdraw my verdict")),
    story.answers.length > 0 && [el("h3", {}, "Answer by answer, as the latest model sees it"), table(story.answers,
      ["", (_, at) => count(at + 1), "short"], ["Worker", (one) => one.worker, "id"], ["Said", (one) => one.said, "id"], ["Label so far", (one) => one.label, "id"],
      ["Sure", (one) => sureness(one.confidence), "number"], ["", (one) => track([0, 1, "range"], [0, one.confidence]), "bar wide"], ["Time", when, "number wide"]),
    story.answers.length < story.n_answers && quiet(`These are the first ${count(story.answers.length)} of ${count(story.n_answers)}. The download has all.`)],
    story.events.length > 0 && [el("h3", {}, "History"), table(story.events,
      ["Became", (event) => STATUSES[event.status]], ["Label", (event) => event.label, "text"], ["Answers", (event) => count(event.answers_used), "number wide"],
      ["Through", (event) => CAUSES[event.cause] ?? event.cause], ["Time", when, "number wide"])],
    story.aside.map((one) => quiet(`Set aside${one.answer_id && `, answer ${one.answer_id}`}: ${one.reason}.`))];
}

