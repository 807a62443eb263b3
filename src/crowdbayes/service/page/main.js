// Signing in, the views, and keeping them fresh.

// For each view: what opens it, and what keeps it fresh.
const VIEWS = {
  overview: [drawCounts],
  workers: [loadWorkers, () => people.time !== counts?.time && loadWorkers()],
  doubtful: [loadDoubtful, () => doubts.time !== counts?.time && loadDoubtful()],
  task: [openStory, tellStory],
  experts: [() => (desk.form ? desk.form.focus() : alone(null, advance)), tendDesk],
  api: [describeRoutes],
};
const EVERY = 2000;  // milliseconds
let view = "sign-in", opened = false, tending = null;  // a slow view must not hold up the pulse

function signOut(why = "") {
  sessionStorage.removeItem("token");
  standing = counts = null;
  Object.assign(link, { down: false, heard: null, problem: why });
  Object.assign(desk, { task: null, form: null, done: [], asked: 0 });
  for (const id of ["case", "last-verdict", "story", "correction", "worker-table", "doubtful-list", "latest", "classes", "team"]) redraw($(id), Math.random(), () => null);
  lay("sign-in");
}

function lay(name) {
  view = name;
  document.querySelector("nav").hidden = $("me").hidden = view === "sign-in";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `${view}-view`;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.hidden = "lead" in tab.dataset && standing?.me.role !== "lead";
    if (tab.hash === `#${view}`) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  if (view === "sign-in") $("token").focus();
  drawLink();
}

// From a token, or from a whole link or printed line that holds one.
function signIn(words) {
  signOut();
  const token = (/#token=(\S*)/.exec(words)?.[1] ?? words.trim().replace(/^Token:\s*/, "")).replace(/[^ -~]/g, "?");
  if (token) sessionStorage.token = token;
}

// The part of an address after # is never sent, so a token may come in it. It is then taken out of sight.
async function show() {
  if (location.hash.startsWith("#token")) {
    signIn(location.hash.includes("=") ? location.hash : "");
    history.replaceState(null, "", location.pathname);
  }
  opened = false;
  if (!sessionStorage.token || !standing) lay("sign-in");
  if (!sessionStorage.token) return;
  try {
    if (!standing) await refresh();
    let [[name, value] = []] = new URLSearchParams(location.hash.slice(1));
    if (!Object.hasOwn(VIEWS, name)) name = location.pathname.endsWith("/docs") ? "api" : "overview";
    lay(standing.me.role === "lead" || name === "task" ? name : "experts");
    await VIEWS[view][0](view === "task" ? value : undefined);
    opened = true;
  } catch (error) {
    opened = error instanceof Refusal;  // which another try would not mend
    if (opened && !standing) return signOut(error.message);
    throw error;
  }
}

async function keepFresh() {
  setTimeout(keepFresh, EVERY);
  if (!sessionStorage.token || document.hidden || keepFresh.busy) return;
  keepFresh.busy = true;
  try {
    const recovering = link.down;
    if (standing) await refresh();
    if (!opened && recovering) await attempt(show)();
    else if (opened) tending ??= Promise.resolve(VIEWS[view]?.[1]?.()).catch(quietly).finally(() => { tending = null; });
  } catch (error) {
    quietly(error);
  } finally {
    keepFresh.busy = false;
    drawLink();
  }
}

function quietly(error) {
  if (!(error instanceof Refusal || error instanceof Outage)) throw error;
}

function onSubmit(id, action) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
    attempt(show)();
  });
}

onSubmit("sign-in", () => {
  signIn($("token").value);
  $("token").value = "";
});
onSubmit("find", () => history.pushState(null, "", `#task=${encodeURIComponent($("task-id").value.trim())}`));
$("sign-out").addEventListener("click", () => signOut());
$("undo").addEventListener("click", undo);
$("skip").addEventListener("click", skip);
$("worker-search").addEventListener("input", drawWorkers);
document.addEventListener("selectionchange", () => activeForm()?.selected?.());
addEventListener("keydown", press);
addEventListener("click", release);
addEventListener("hashchange", attempt(show));
addEventListener("resize", drawCounts);
offerDownloads();
attempt(show)();
setTimeout(keepFresh, EVERY);
