// An estimate and its interval over time.

function chart(box, points, name, top) {
  if (points.length < 2 || !box.clientWidth) return fill(box);
  const [width, height, left, below] = [box.clientWidth, 170, 40, 22];
  const [start, end] = [points[0].time, points.at(-1).time];
  const step = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25].find((one) => top / one <= 4) ?? 0.25;
  const levels = Math.max(Math.ceil(top / step - 1e-9), 1);
  const x = (time) => left + ((width - left - 6) * (time - start)) / (end - start || 1);
  const y = (share) => 8 + (height - below - 8) * (1 - Math.min(Math.max(share / (levels * step), 0), 1));
  const path = (part) => points.map((point) => `${x(point.time).toFixed(1)},${y(point[name][part]).toFixed(1)}`);
  const grid = Array.from({ length: levels + 1 }, (_, at) => [
    shape("line", { x1: left, x2: width, y1: y(at * step), y2: y(at * step) }),
    shape("text", { x: left - 6, y: y(at * step) + 4, "text-anchor": "end" }, percent(at * step, (100 * step) % 1 ? 1 : 0)),
  ]);
  const day = (when) => new Date(when).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  const stamp = end - start > 12 * 3600 ? day : clock;
  const ticks = ["start", "middle", "end"].map((anchor, at) => {
    const time = start + ((end - start) * at) / 2;
    return shape("text", { x: x(time), y: height - 4, "text-anchor": anchor }, stamp(1000 * time));
  });
  return fill(box, shape("svg", { width, height, role: "img", "aria-label": `The ${name} over time, with its 95% interval` },
    grid, ticks,
    shape("polygon", { points: [...path("low"), ...path("high").reverse()].join(" ") }),
    shape("polyline", { points: path("estimate").join(" ") }),
    shape("circle", { cx: x(end), cy: y(points.at(-1)[name].estimate), r: 3.5 })));
}

