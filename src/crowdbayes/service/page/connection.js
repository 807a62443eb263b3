// The one state of the connection, and the requests that change it.

class Refusal extends Error {}  // its message is for the user
class Outage extends Error {}

const link = { down: false, heard: null, problem: "", notes: [] };
const PATIENCE = { quick: 6000, slow: 60000, download: 900000 };  // milliseconds

function drawLink() {
  const since = link.heard ? ` since ${clock(link.heard)}` : "", signedIn = Boolean(sessionStorage.token);
  fill($("pulse"), signedIn && (link.down ? el("span", { class: "badge" }, `no reply${since}; trying again`)
    : link.heard && [...link.notes, `live at ${clock(link.heard)}`].join(" · ")));
  const outage = `The service cannot be reached${link.heard ? `, so this page is as it was at ${clock(link.heard)}` : ""}. It goes on by itself when the service is back.`;
  const words = link.down && signedIn ? outage : link.problem;
  if ($("problem").textContent !== words) fill($("problem"), words);
  $("problem").hidden = !words;
}

// Addresses are relative, so that a proxy may put the service under a path.
async function request(path, query = {}, { patience = "slow", read = "text", ...options } = {}) {
  const { token } = sessionStorage;
  let response, content;
  try {
    const settings = { ...options, headers: { authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(PATIENCE[patience]) };
    response = await fetch(`${path}?${new URLSearchParams(query)}`, settings);
    content = await response[response.ok ? read : "text"]();
  } catch {
    response = null;
  }
  if (token !== sessionStorage.token) throw new Outage();  // whoever asked has signed out
  const own = response?.ok || response?.headers.get("content-type")?.includes("json");  // and no proxy's page
  [link.down, link.heard] = [!own, own ? Date.now() : link.heard];
  if (own && response.status === 401) {
    signOut(standing ? "Your token no longer works. It was revoked, or the service has started again and printed a new one."
      : "That is not this service’s token. It may have been cut short, or be from before the service started again.");
  }
  drawLink();
  if (!own || response.status === 401) throw new Outage();
  if (!response.ok) throw Object.assign(new Refusal(sentence(JSON.parse(content).detail)), { status: response.status });
  return content;
}

const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}.`;

// An id may be a whole number too long for a double.
const exact = (key, value, context) => (key === "task" && typeof value === "number" ? context?.source ?? String(value) : value);
const get = async (...given) => JSON.parse(await request(...given), exact);

// For whatever the user starts. An outage shows by itself.
const attempt = (action) => async (...given) => {
  link.problem = "";
  try {
    await action(...given);
  } catch (error) {
    if (error instanceof Refusal) link.problem = error.message;
    else if (!(error instanceof Outage)) throw error;
  }
  drawLink();
};

