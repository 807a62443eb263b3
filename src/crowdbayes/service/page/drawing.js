// The ballot for points, boxes and outlines: the expert draws on the task's image.

const HOW = { points: "Click on each object.", boxes: "Drag a box around each object.", outlines: "Click each corner of an object, and then its first corner again." };
const ringsOf = (outline) => outline.match(/\([^()]+\)/g).map((ring) => ring.slice(1, -1).trim());
const outlineOf = (corners) => `POLYGON ((${[...corners, corners[0]].map((one) => one.join(" ")).join(", ")}))`;

function drawingBallot(form, { typed: kind, choices }) {
  const stored = JSON.parse(form.task.stored || "[]"), image = form.media.querySelector("img");
  const parts = kind === "outlines" ? stored.map(([polygon, label]) => ({ polygon, label })) : stored;
  if (!image) return typedDrawing(kind, parts);
  let corners = [], from = null, to = null;
  const board = el("div", { class: "board" }), sheet = shape("svg", { preserveAspectRatio: "none" }), list = el("div");
  const labels = el("select", { "aria-label": "The label of the next object" }, choices.map((name) => el("option", { value: name }, name)));
  const pixel = () => image.naturalWidth / image.clientWidth || 1;
  const boxed = () => ({ x: Math.min(from[0], to[0]), y: Math.min(from[1], to[1]), width: Math.abs(to[0] - from[0]), height: Math.abs(to[1] - from[1]) });
  const figure = ({ x, y, width, height, polygon }) => (polygon ? shape("path", { d: ringsOf(polygon).map((ring) => `M${ring}Z`).join(""), "fill-rule": "evenodd" })
    : width == null ? shape("circle", { cx: x, cy: y, r: 6 * pixel() }) : shape("rect", { x, y, width, height }));
  const numbered = (part, at) => {
    const [x, y] = part.polygon ? ringsOf(part.polygon)[0].split(/[\s,]+/).map(Number) : [part.x, part.y];
    return [figure(part), shape("text", { x: x + 8 * pixel(), y: y + 14 * pixel(), "font-size": 13 * pixel() }, String(at + 1))];
  };
  const draw = () => {
    sheet.setAttribute("viewBox", `0 0 ${image.naturalWidth || 1} ${image.naturalHeight || 1}`);
    fill(sheet, parts.map(numbered), from && figure(boxed()), corners.length > 0 && [shape("polyline", { points: corners.join(" ") }), figure({ x: corners[0][0], y: corners[0][1] })]);
    fill(list, removable(parts, (part, at) => `${at + 1} ${part.label ?? ""}`, () => form.touch(draw())));
  };
  const place = (event) => {
    const box = image.getBoundingClientRect();
    return [[event.clientX - box.left, box.width], [event.clientY - box.top, box.height]].map(([at, most]) => Math.round(10 * pixel() * Math.min(Math.max(at, 0), most)) / 10);
  };
  const add = (part) => form.touch(parts.push({ ...part, label: labels.value || null }));
  board.onpointerdown = (event) => {
    const [x, y] = place(event);
    event.preventDefault();
    board.setPointerCapture(event.pointerId);
    if (kind === "points") add({ x, y });
    else if (kind === "boxes") from = to = [x, y];
    else if (corners.length > 2 && Math.hypot(x - corners[0][0], y - corners[0][1]) < 12 * pixel()) add({ polygon: outlineOf(corners.splice(0)) });
    else corners.push([x, y]);
    draw();
  };
  board.onpointermove = (event) => from && draw(to = place(event));
  board.onpointerup = () => {
    if (from && Math.min(boxed().width, boxed().height) > 3 * pixel()) add(boxed());
    draw(from = null);
  };
  image.replaceWith(board);
  fill(board, image, sheet);
  image.addEventListener("load", draw);
  image.addEventListener("error", () => form.without("image"));
  draw();
  const rows = () => {
    if (corners.length > 2) add({ polygon: outlineOf(corners) });
    draw(corners = []);
    return plain(JSON.stringify(parts));
  };
  return { nodes: [quiet(HOW[kind], " With none drawn, the verdict is that there are none."), choices.length > 1 && row("The next one is", labels), list], rows };
}

function typedDrawing(kind, parts) {
  const names = kind === "points" ? ["x", "y"] : ["x", "y", "width", "height"];
  const hint = `Type ${kind === "outlines" ? "x y for each corner" : names.join(" ")} and any label for each object, with ; between two`;
  const start = parts.map((part) => `${part.polygon ? ringsOf(part.polygon)[0] : names.map((name) => part[name]).join(" ")} ${part.label ?? ""}`.trim());
  return typedParts(hint, start, (words) => {
    const [numbers, label] = numbersAndLabel(words), corners = numbers.flatMap((x, at) => (at % 2 ? [] : [[x, numbers[at + 1]]]));
    if (start.includes(words)) return parts[start.indexOf(words)];
    if (kind === "outlines") return numbers.length > 4 && numbers.length % 2 === 0 ? { polygon: outlineOf(corners), label } : null;
    return [names.length, 4].includes(numbers.length) ? { ...Object.fromEntries(numbers.map((one, at) => [["x", "y", "width", "height"][at], one])), label } : null;
  });
}

