// Signing in, the views, and keeping them fresh.

const VIEWS = { overview: drawCounts, workers: drawCounts, task: tellStory, experts: () => queue.tasks.length || alone(advance)(), api: describeRoutes };
const EVERY = 2000;  // milliseconds

function signOut() {
  sessionStorage.removeItem("token");
  show();
}

// The part of an address after # is never sent, so a token may come in it. It is then taken out of sight.
async function show() {
  let [[view, value] = []] = new URLSearchParams(location.hash.slice(1));
  if (view === "token") {
    sessionStorage.token = value;
    history.replaceState(null, "", location.pathname);
  }
  if (!Object.hasOwn(VIEWS, view)) view = location.pathname.endsWith("/docs") ? "api" : "overview";
  if (!sessionStorage.token) view = "sign-in";
  document.querySelector("nav").hidden = view === "sign-in";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `${view}-view`;
  for (const link of document.querySelectorAll("nav a")) {
    if (link.hash === `#${view}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  if (view === "sign-in") return $("token").focus();
  if (!standing) await refresh();
  return VIEWS[view](value);
}

async function keepFresh() {
  if (sessionStorage.token && standing && !document.hidden) {
    try {
      await refresh();
      if (!$("experts-view").hidden && !queue.tasks.length && standing.n_waiting) await alone(advance)();
    } catch (error) {
      if (!sessionStorage.token) complain(error);
      fill($("pulse"), el("span", { class: "badge" }, "no reply from the service; trying again"));
    }
  }
  setTimeout(keepFresh, EVERY);
}

function onSubmit(id, action) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(action)();
  });
}

onSubmit("sign-in", () => {
  [sessionStorage.token, $("token").value, standing] = [$("token").value.trim().replace(/[^ -~]/g, "?"), "", null];
  return show();
});
onSubmit("find", () => {
  history.pushState(null, "", `#task=${encodeURIComponent($("task-id").value)}`);
  return show();
});
$("undo").addEventListener("click", undo);
$("skip").addEventListener("click", skip);
addEventListener("keydown", press);
addEventListener("hashchange", attempt(show));
addEventListener("resize", drawCounts);
offerDownloads();
attempt(show)();
keepFresh();
