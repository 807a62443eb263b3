// A task's images, sounds, films and text.

const TAGS = { image: "img", audio: "audio", video: "video" };
const held = [];  // the addresses of the latest files that came through the service

function mediaOf(task, items) {
  return el("div", { class: "media" }, items.map((item, place) => {
    if (item.kind === "text") return el("blockquote", {}, item.value);
    const node = el(TAGS[item.kind], item.kind === "image" ? { alt: `Task ${task}` } : { controls: "" });
    const failed = (why) => node.replaceWith(quiet(`Cannot show ${item.value.slice(0, 200)}${why ? `: ${why}` : "."}`));
    node.addEventListener("error", () => failed());
    if (/^(https?:\/\/|data:)/i.test(item.value)) node.src = item.value;
    else throughService(task, place).then((address) => { node.src = address; }, (error) => failed(error.message));
    return node;
  }));
}

// An SVG file can hold a script, which an address of this page's own origin would let run in a tab of its own.
async function throughService(task, place) {
  const blob = await request("dashboard/media", { task, place }, { read: "blob" });
  if (blob.type.includes("xml")) return `data:image/svg+xml,${encodeURIComponent(await blob.text())}`;
  if (held.push(URL.createObjectURL(blob)) > 40) URL.revokeObjectURL(held.shift());
  return held.at(-1);
}

