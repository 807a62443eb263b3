// The ballot for spans: the expert selects words in the task's text. Offsets count characters, so an emoji is one.

function spanBallot(form, { choices }) {
  const spans = JSON.parse(form.task.stored || "[]"), quote = form.media.querySelector("blockquote");
  if (!quote) {
    return typedParts("Type start, end and label for each span, with ; between two", spans.map((span) => span.join(" ")), (words) => {
      const [numbers, label] = numbersAndLabel(words);
      return numbers.length === 2 ? [...numbers, label] : null;
    });
  }
  const letters = [...quote.textContent], list = el("div"), other = el("input", { placeholder: "Another label", "aria-label": "Another label" });
  const cut = (start, end) => letters.slice(start, end).join("");
  let chosen = null;  // it outlives the selection, which a tap on a button clears
  const draw = () => {
    spans.sort((a, b) => a[0] - b[0]);
    fill(quote, spans.map(([start, end, label], at) => [cut(spans[at - 1]?.[1] ?? 0, start), el("mark", { "data-label": label }, cut(start, end))]), cut(spans.at(-1)?.[1] ?? 0));
    fill(list, removable(spans, ([start, end, label]) => `${label}: ${cut(start, end).slice(0, 40)}`, () => form.touch(draw())));
  };
  form.selected = () => {
    const selection = getSelection(), range = selection.rangeCount && selection.getRangeAt(0);
    if (!range || range.collapsed || !range.intersectsNode(quote)) return;
    const offset = (node, at) => {
      const before = new Range();
      before.selectNodeContents(quote);
      if (before.comparePoint(node, at) <= 0) before.setEnd(node, at);
      return [...before.toString()].length;
    };
    let [start, end] = [offset(range.startContainer, range.startOffset), offset(range.endContainer, range.endOffset)];
    while (start < end && /\s/.test(letters[start])) start += 1;
    while (start < end && /\s/.test(letters[end - 1])) end -= 1;
    chosen = start < end ? [start, end] : null;
  };
  const mark = (label) => {
    form.selected();
    if (!chosen) return form.say("Select some words in the text first.");
    spans.splice(0, spans.length, ...spans.filter(([start, end]) => end <= chosen[0] || start >= chosen[1]), [...chosen, label || "span"]);
    getSelection().removeAllRanges();
    return form.touch(draw(chosen = null));
  };
  draw();
  return {
    nodes: [quiet("Select words, and then choose their label. With none marked, the verdict is that there are none."),
      row(buttons(form, choices, mark)), row(other, el("button", { onclick: () => mark(other.value.trim()) }, "Mark with that")), list],
    rows: () => plain(JSON.stringify(spans)),
  };
}

