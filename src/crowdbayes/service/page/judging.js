// A form for one task's verdict, and the one handler of the keyboard.

const BALLOTS = { number: numberBallot, text: textBallot, ranks: rankBallot, spans: spanBallot, points: drawingBallot, boxes: drawingBallot, outlines: drawingBallot };
const TWICE = 450;  // milliseconds, within which the same key or click is taken for a slip
const gesture = { what: null, time: 0 };  // the last that gave a verdict
let saving = null;  // what is under way, if anything. No verdict is taken meanwhile

// done(rows, reply) is called once the verdict is stored.
function formFor(task, done) {
  const note = el("p", { class: "note", role: "status" }), node = el("fieldset"), form = { task, node };
  let confirming = null;
  form.say = (words) => fill(note, words);
  form.touch = () => form.say(gesture.what = null);
  form.without = (kind) => build(task.media.filter((item) => item.kind !== kind), `The ${kind} cannot be shown.`);
  form.focus = () => (form.field ?? node.closest("[tabindex]"))?.focus({ preventScroll: true });
  form.give = async (rows, what) => {
    const slip = what === gesture.what && performance.now() - gesture.time < TWICE;
    Object.assign(gesture, { what, time: performance.now() });
    if (saving || slip) return void form.say(saving ? "Saving… That key came too soon, and was not used." : "That came twice in a row, so it counted once.");
    return alone(form, async () => {
      const said = rows(), confirmed = confirming === JSON.stringify(said);
      const body = JSON.stringify(said.map((one) => ({ task: task.task, ...one, confirmed })));
      try {
        await done(said, await get("api/verdicts", { careful: true }, { method: "POST", body }));
      } catch (error) {
        if (error.status !== 409) throw error;
        confirming = JSON.stringify(said);
        throw new Refusal(`${said[0].label} is far from every answer to this task. If it is right, give it again.`);
      }
    });
  };
  function build(media, absent) {
    Object.assign(form, { keys: new Map(), media: mediaOf(task.task, media) });
    const [first] = task.questions, single = task.questions.length === 1 && first.none == null;
    const ballot = first.typed ? BALLOTS[first.typed](form, first) : single ? oneChoice(form, first) : questionnaire(form, task.questions);
    form.field = ballot.field;
    fill(node, media.length ? form.media : quiet(absent), ballot.nodes,
      ballot.rows && keyed(form, "Give this verdict", "Enter", () => form.give(ballot.rows, "Enter"), "primary"), note);
  }
  node.addEventListener("input", form.touch);
  build(task.media, "This task came with no image, sound or text.");
  return form;
}

// One change at a time. What goes wrong is said in the form, where the expert is looking.
async function alone(form, action) {
  let finish;
  saving = new Promise((resolve) => { finish = resolve; });
  const slow = setTimeout(() => form?.node.setAttribute("disabled", ""), 200);
  form?.say("Saving…");
  try {
    await action();
    form?.say("");
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof Outage)) throw error;
    form?.say(error instanceof Refusal ? error.message : "The service did not reply, so this may not be saved. Give it again when the service is back.");
  } finally {
    clearTimeout(slow);
    form?.node.removeAttribute("disabled");
    finish(saving = null);
    activeForm()?.focus();
  }
}

const activeForm = () => (view === "experts" ? desk.form : view === "task" && $("correct").open ? tale.form : null);

function press(event) {
  const form = activeForm(), { target } = event, key = event.key.toLowerCase(), atDesk = view === "experts";
  if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing || !(atDesk || form?.node.contains(target))) return;
  const typing = target.matches("textarea, select, input:not([type=checkbox])"), number = target.matches("[data-number]");
  if (key === "escape" && typing) return void $("case").focus();
  if (key === "enter" && (target.matches("a, button, summary") || event.shiftKey)) return;  // that is the browser's
  const moves = { z: (!typing || number) && $("undo"), arrowright: (!typing || (number && !target.value)) && $("skip") };
  const button = (atDesk && moves[key]) || ((key === "enter" || (atDesk && !typing)) && form?.keys.get(key));
  if (!(button instanceof Element)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (saving && form?.node.contains(button)) form.say("Saving… That key came too soon, and was not used.");
  else if (button === $("undo")) undo();  // which is still disabled while a first verdict is being saved
  else button.click();
}

// After a click the keys go on working, since the button does not keep the focus.
function release(event) {
  if (event.detail && event.target.closest?.("button, a, [type=checkbox]")) activeForm()?.focus();
}

