// The experts' desk. The service leases it one task at a time.

const desk = { task: null, form: null, done: [], asked: 0 };
const RENEWAL = 60000;  // milliseconds
sessionStorage.seat ??= String(Math.random());  // for people who share a token

async function advance(query = {}) {
  if (query.task == null) seat(null);
  desk.asked = 0;
  const task = await get("api/experts/next", { seat: sessionStorage.seat, ...query });
  desk.asked = Date.now();
  seat(task);
}

function seat(task) {
  desk.task = task?.task == null ? null : task;
  desk.form = desk.task && formFor(task, judged);
  [$("skip").disabled, $("undo").disabled] = [!desk.task, !desk.done.length];
  const crowd = () => task.label != null && !task.disputed && `The crowd leans to ${task.label}, and is ${sureness(task.confidence)} sure. `;
  fill($("case"), !task ? quiet("Fetching the next task…") : !desk.task ? quiet("No task needs an expert now, or others hold those that do.") : [
    el("h2", {}, `Task ${task.task} `, (task.audit || task.disputed) && el("span", { class: "badge" }, task.audit ? "audit" : "dispute")),
    quiet(task.audit ? "Drawn at random to measure the error, so the crowd’s label is hidden." : [crowd(), task.why]),
    desk.form.node]);
  if (view === "experts") (desk.form ?? $("case")).focus();
}

async function judged(_, reply) {
  const { task } = desk.task;
  desk.done.push(task);
  fill($("last-verdict"), "Saved the verdict on task ", linked(task), reply.disputed ? ". Another expert differs, so a lead will decide." : ".");
  await advance();
}

// It waits for a save that is under way, since that is the verdict which is meant.
async function undo() {
  const meant = saving && desk.task ? desk.task.task : desk.done.at(-1);
  while (saving) await saving;
  if (meant == null || desk.done.at(-1) !== meant) return;
  await alone(desk.form, async () => {
    const task = desk.done.at(-1);
    await request("api/verdicts", { task }, { method: "DELETE" }).catch((error) => {
      if (error.status !== 422) throw error;  // otherwise it is gone already
    });
    fill($("last-verdict"), "Undid your verdict on task ", linked(desk.done.pop()), ".");
    gesture.what = null;
    seat(null);
    await advance({ task });
  });
}

const skip = () => !saving && desk.task && alone(null, () => advance({ skip: desk.task.task }));

// A task never changes under an expert's hands. If the lease was lost, their verdict stands beside the other's.
async function tendDesk() {
  if (saving) return;
  if (!desk.task) {
    if (!desk.asked || standing.n_mine) await alone(null, () => advance({ task: "" }));
  } else if (Date.now() - desk.asked > RENEWAL) {
    desk.asked = Date.now();
    await get("api/experts/next", { seat: sessionStorage.seat, task: desk.task.task });
  }
}

