// One task, answer by answer.

const CAUSES = {
  answers: "its answers", tasks: "its prior", refit: "a refit", budget: "the budget", closed: "being closed", verdict: "an expert",
  undo: "a verdict undone", correction: "an answer that was changed or deleted", migration: "an earlier release",
};

async function tellStory(task) {
  fill($("story"));
  $("task-id").value = task;
  if (!task) return;
  const story = await get("dashboard/story", { task });
  const head = [el("h2", {}, `Task ${story.task}`), mediaOf(story.task, story.media)];
  if (story.audit) {
    fill($("story"), el("div", { class: "card" }, head, quiet("This task was drawn for the audit. Its answers and label stay hidden until an expert has judged it.")));
    return;
  }
  const verdict = story.by_expert ? "by an expert" : `confidence ${sureness(story.confidence)}`;
  fill($("story"), el("div", { class: "card" }, head,
    el("p", { class: "lead" }, story.label != null && [el("b", {}, story.label), `, ${verdict}; `], `${STATUSES[story.status]}, with ${counted(story.n_answers, "answer")}.`),
    story.control && quiet("This is a control task, which runs to the end however sure its label is."),
    story.answers.length > 0 && [el("h3", {}, "Answer by answer, as the latest model sees it"), table(story.answers,
      ["", (_, at) => at + 1, "short"], ["Worker", (one) => one.worker], ["Said", (one) => one.said], ["Label so far", (one) => one.label],
      ["Confidence", (one) => sureness(one.confidence), "number"], ["", (one) => track([0, 1, "range"], [0, one.confidence]), "bar wide"],
      ["Time", (one) => one.time != null && dated(1000 * one.time), "number wide"])],
    story.events.length > 0 && [el("h3", {}, "Decisions"), table(story.events,
      ["Now", (event) => STATUSES[event.status]], ["Label", (event) => String(event.label ?? "")], ["Answers", (event) => event.answers_used, "number"],
      ["Through", (event) => CAUSES[event.cause] ?? event.cause], ["Time", (event) => event.time != null && dated(event.time), "number wide"])],
    story.aside.map((one) => quiet(`Set aside${one.answer_id && `, answer ${one.answer_id}`}: ${one.reason}.`))));
}

