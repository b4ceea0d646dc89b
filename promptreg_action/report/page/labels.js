// The reader's own grades of judged answers. The browser keeps a hash of each question, and never its text.
const LABEL_PREFIX = "promptreg label ";
const unsavedLabels = new Map(); // where the browser keeps nothing

function labelOf(key) {
  try {
    return unsavedLabels.get(key) ?? localStorage.getItem(LABEL_PREFIX + key);
  } catch {
    return null;
  }
}

function setLabel(key, label) {
  try {
    if (label) localStorage.setItem(LABEL_PREFIX + key, label);
    else localStorage.removeItem(LABEL_PREFIX + key);
    unsavedLabels.delete(key);
  } catch {
    unsavedLabels.set(key, label);
  }
  showLabels();
}

// Equal answers to one question share a key, and so a label.
const judgedAnswers = new Map();
for (const owner of [...(data.runs ?? []), ...(data.coverage ?? []).flatMap((suite) => suite.instructions)]) {
  for (const testCase of owner.cases) {
    for (const judged of [...(testCase.before ?? []), ...testCase.after].flatMap((each) => each.judged ?? [])) {
      if (judged.check !== "no_worse") judgedAnswers.set(judged.key, [testCase, judged]);
    }
  }
}
const labelledKeys = () => [...judgedAnswers.keys()].filter(labelOf);

function labelButtons({ key }) {
  const button = (label, text) => el("button", { type: "button", value: label, onclick: () => setLabel(key, label) }, text);
  const group = el(
    "div.labelling",
    { role: "group", "aria-label": "Your label", "data-key": key },
    "By this check, the answer is",
    [button("pass", "Right"), button("fail", "Wrong"), button("", "Clear")],
    el("button.download", { type: "button", onclick: downloadLabels }),
    el("span.unsaved.quiet", "This browser cannot keep labels, so download them before you leave."),
  );
  showLabels([group], group);
  return group;
}

function showLabels(groups = document.querySelectorAll(".labelling"), parent = document) {
  for (const group of groups) {
    const label = labelOf(group.dataset.key);
    const [right, wrong, clear] = group.querySelectorAll("[value]");
    for (const button of [right, wrong]) button.setAttribute("aria-pressed", label === button.value);
    clear.hidden = !label;
    group.querySelector(".unsaved").hidden = !unsavedLabels.size;
  }
  const total = labelledKeys().length;
  for (const button of parent.querySelectorAll(".download")) {
    Object.assign(button, { hidden: !total, textContent: `Download ${plural(total, "label")}` });
  }
}

// In the form that `promptreg calibrate` reads.
function labelledCase(key) {
  const [testCase, judged] = judgedAnswers.get(key);
  const vars = Object.fromEntries(Object.entries(testCase.vars || {}).map(([name, text]) => [name, textOf(text)]));
  let value = textOf(judged.check === "judge" ? judged.criterion : judged.reference);
  if (judged.check === "grounded_in") vars[(value = "judged_source")] = textOf(judged.source);
  const { id, query, history } = testCase;
  const checks = [{ [judged.check]: value }];
  return { id, query, history, vars, checks, answer: textOf(judged.answer), label: labelOf(key) };
}

function downloadLabels() {
  const lines = labelledKeys().map((key) => JSON.stringify(labelledCase(key)) + "\n");
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  el("a", { href, download: "labels.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

addEventListener("storage", () => showLabels());
addEventListener("beforeunload", (event) => [...unsavedLabels.values()].some(Boolean) && event.preventDefault());
