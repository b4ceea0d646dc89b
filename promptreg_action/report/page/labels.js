// The reader's own grades of judged answers, in the form that `promptreg calibrate` reads.
const labels = new Map();

function labelButtons(testCase, judged) {
  const key = JSON.stringify([
    testCase.id,
    judged.check,
    judged.criterion,
    judged.reference,
    judged.source,
    judged.answer,
  ]);
  const buttons = Object.entries({ pass: "Right", fail: "Wrong" }).map(([label, text]) => {
    const onclick = () => {
      if (labels.get(key)?.label === label) labels.delete(key);
      else labels.set(key, labelledCase(testCase, judged, label));
      update();
    };
    return el("button", { type: "button", value: label, onclick }, text);
  });
  function update() {
    for (const button of buttons) button.setAttribute("aria-pressed", labels.get(key)?.label === button.value);
    const download = document.getElementById("download");
    download.hidden = !labels.size;
    download.textContent = `Download ${plural(labels.size, "label")}`;
  }
  update();
  return el("div.labelling", { role: "group", "aria-label": "Your label" }, "By this check, the answer is", buttons);
}

function labelledCase(testCase, judged, label) {
  const vars = Object.fromEntries(Object.entries(testCase.vars ?? {}).map(([name, text]) => [name, textOf(text)]));
  let value = textOf(judged.check === "judge" ? judged.criterion : judged.reference);
  if (judged.check === "grounded_in") vars[(value = "judged_source")] = textOf(judged.source);
  const { id, query, history } = testCase;
  return { id, query, history, vars, checks: [{ [judged.check]: value }], answer: textOf(judged.answer), label };
}

function downloadLabels() {
  const lines = [...labels.values()].map((each) => JSON.stringify(each) + "\n");
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  el("a", { href, download: "labels.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
