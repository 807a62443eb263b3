// Pans and zooms a map. Its cells are boxes in metres east and south of its north-west corner.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent), canvas = $("map"), pen = canvas.getContext("2d");
const view = { x: 0, y: 0, zoom: 1 }, pointers = new Map();  // the metres at the screen's corner, and pixels a metre
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0), percent = (share) => `${Math.round(100 * share)}%`;
const width = most(data.right), height = most(data.bottom), side = data.right[0] - data.left[0];
const MEANINGS = {
  damage: "The colour is the probability that a square holds damage.",
  uncertainty: "Uncertainty is how much in doubt a square is: 0% is sure, whether of damage or of none, and 100% is a pure guess. Dark squares are the ones to look at again.",
  label: "The colour is the label that each square was given.",
};
let chosen = -1, due = false;

function colour(layer, value) {
  const colours = data.colours[layer];
  return colours[layer === "label" ? value : Math.round(value * (colours.length - 1))];
}

function draw() {
  due = false;
  const layer = $("layer").value, dense = devicePixelRatio, scale = view.zoom * dense;
  [canvas.width, canvas.height] = [canvas.clientWidth * dense, canvas.clientHeight * dense];
  const box = (at) => {
    const x = Math.round((data.left[at] - view.x) * scale), y = Math.round((data.top[at] - view.y) * scale);
    return [x, y, Math.max(Math.round((data.right[at] - view.x) * scale) - x, 1), Math.max(Math.round((data.bottom[at] - view.y) * scale) - y, 1)];
  };
  for (let at = 0; at < data.left.length; at++) {  // the most damaged come last, so none is hidden from afar
    const [x, y, across, down] = box(at), gap = across > 24 ? 1 : 0;
    if (x > canvas.width || y > canvas.height || x + across < 0 || y + down < 0) continue;
    pen.fillStyle = layer === "damage" && data.label[at] === data.unseen ? colour("label", data.unseen) : colour(layer, data[layer][at]);
    pen.fillRect(x, y, across - gap, down - gap);
  }
  pen.lineWidth = 2 * dense;
  if (chosen >= 0) pen.strokeRect(...box(chosen));
  const power = 10 ** Math.floor(Math.log10(140 / view.zoom)), metres = [5, 2, 1].find((n) => n * power * view.zoom <= 140) * power;
  $("length").textContent = metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`;
  $("bar").style.width = `${metres * view.zoom}px`;
}

function redraw() {
  if (!due) requestAnimationFrame(draw);
  due = true;
}

function legend() {
  const layer = $("layer").value, named = (at) => [data.classes[at], colour("label", at)];
  const keys = layer === "label" ? data.classes.map((_, at) => named(at)) : [0, 0.25, 0.5, 0.75, 1].map((p) => [percent(p), colour(layer, p)]);
  if (layer === "damage" && data.unseen >= 0) keys.push(named(data.unseen));
  $("meaning").textContent = MEANINGS[layer];
  $("legend").replaceChildren(...[...keys, ["unknown", data.unknown]].map(([words, fill]) => {
    const key = document.createElement("span");
    key.appendChild(document.createElement("i")).style.background = fill;
    key.append(words);
    return key;
  }));
  redraw();
}

const fitting = () => 0.92 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height);

function whole() {
  view.zoom = fitting();
  [view.x, view.y] = [(width - canvas.clientWidth / view.zoom) / 2, (height - canvas.clientHeight / view.zoom) / 2];
  redraw();
}

function pan(across, down) {
  [view.x, view.y] = [view.x - across / view.zoom, view.y - down / view.zoom];
  redraw();
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  pan(-x, -y);
  view.zoom = Math.max(Math.min(view.zoom * factor, 600 / side), fitting() / 4);
  pan(x, y);
}

function point(event) {
  const x = view.x + event.offsetX / view.zoom, y = view.y + event.offsetY / view.zoom;
  const at = data.left.findLastIndex((left, i) => left <= x && x < data.right[i] && data.top[i] <= y && y < data.bottom[i]);
  const lines = at < 0 ? ["No cell here"] : [data.names[at], `${data.classes[data.label[at]]}: damage ${percent(data.damage[at])}, from ${data.answers[at]} answers`];
  $("cell").textContent = [...lines, `${(data.north - y / data.metres[1]).toFixed(5)}, ${(data.west + x / data.metres[0]).toFixed(5)}`].join("\n");
  if (at !== chosen) redraw();
  chosen = at;
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  point(event);
};
canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onpointermove = (event) => {
  const before = pointers.get(event.pointerId), other = [...pointers.values()].find((one) => one !== before);
  if (!before) return point(event);
  const apart = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY) || 1;
  if (other) zoom(apart(event) / apart(before), other.clientX - canvas.offsetLeft, other.clientY - canvas.offsetTop);
  else pan(event.clientX - before.clientX, event.clientY - before.clientY);
  return pointers.set(event.pointerId, event);
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), event.offsetX, event.offsetY);
};
canvas.onkeydown = ({ key }) => {
  const way = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[key], factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key];
  if (way) pan(...way);
  if (factor) zoom(factor);
};
[$("in").onclick, $("out").onclick, $("all").onclick, $("layer").onchange, window.onresize] = [() => zoom(2), () => zoom(0.5), whole, legend, redraw];
window.onpageshow = () => setTimeout(legend);  // after Back, a browser may put its own choice in the menu
legend();
whole();
