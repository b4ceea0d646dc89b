const TONES = { pass: "good", fail: "bad", error: "doubtful" };
const SIGNS = { pass: "\u2713", fail: "\u2717", error: "?" };
const SECOND_OPINIONS = {
  agrees: "Asked again with another prompt, the judge agreed.",
  overrules: "Asked again with another prompt, the judge did not confirm the failure, so this counts as a pass.",
};

function checkRow(status, ...content) {
  const sign = el("span.sign", { role: "img", "aria-label": status }, SIGNS[status]);
  return el(`li.${TONES[status]}`, sign, el("div", content));
}

function judgedRow(judged) {
  const what = textOf(judged.criterion) || textOf(judged.reference);
  const source = textOf(judged.source);
  return checkRow(
    judged.secondOpinion === "overrules" ? "pass" : judged.grade,
    `${judged.check}${what && ": " + what}`,
    source && el("dl", el("dt", "The source"), el("dd", el("pre.source", { dir: "auto", tabindex: 0 }, source))),
    el("p", el("b", `The judge's ${judged.secondOpinion ? "first " : ""}grade: ${judged.grade}. `), judged.reason),
    judged.secondOpinion && el("p", SECOND_OPINIONS[judged.secondOpinion]),
    judged.check !== "no_worse" && labelButtons(judged),
  );
}

function checkResults(testCase, outcome) {
  const judged = (outcome.judged ?? []).map(judgedRow);
  // A refused or empty answer fails before any check is made.
  const wereMade = outcome.status === "pass" || judged.length || outcome.failedAt?.length;
  const passed = (testCase.checks ?? []).filter(
    (text, n) => wereMade && textOf(text) && !outcome.failedAt?.includes(n),
  );
  const failed = judged.length ? [] : (outcome.failed ?? []);
  return el(
    "ul.checks",
    outcome.error && !judged.length && checkRow("error", outcome.error),
    failed.map((text) => checkRow("fail", text)),
    judged,
    passed.map((text) => checkRow("pass", textOf(text))),
  );
}
