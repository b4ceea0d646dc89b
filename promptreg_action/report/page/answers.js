const TONES = { pass: "good", fail: "bad", error: "doubtful" };
const SIGNS = { pass: "\u2713", fail: "\u2717", error: "?" };

function answerText(outcome) {
  const calls = (outcome?.calls ?? []).map((call) => `${call.name}(${JSON.stringify(call.arguments, null, 2)})`);
  return [formatted(textOf(outcome?.text)), ...calls].filter(Boolean).join("\n");
}

function caseBadges(testCase) {
  const status = testCase.after[0].status;
  const [text, tone] = testCase.broken
    ? ["broken", "bad"]
    : testCase.fixed
      ? ["fixed", "good"]
      : [status, status === "error" ? "doubtful" : "plain"];
  return [
    badge(text, tone),
    testCase.flaky && badge("flaky", "doubtful"),
    testCase.known && badge("known failure", "plain"),
  ];
}

function caseDetail(testCase) {
  const field = (name, text) => text && [el("dt", name), el("dd", el("pre", { dir: "auto" }, text))];
  const turns = (testCase.history ?? []).map(({ role, content, tool_calls }) =>
    field(`Earlier: ${role}`, typeof content === "string" ? content : JSON.stringify(content ?? tool_calls, null, 2)),
  );
  const variables = Object.entries(testCase.vars ?? {}).map(([name, text]) => field(name, formatted(textOf(text))));
  const sides = el("div.sides");
  const chosen = [0, 0];
  const all = [testCase.before ?? [], testCase.after];
  const draw = () => {
    const texts = all.map((samples, n) => answerText(samples[chosen[n]]));
    const shown = all[0].length ? wordDiff(...texts) : texts;
    const pick = (n) => (sample) => {
      chosen[n] = sample;
      draw();
      sides.querySelector(`[data-side="${n}"] .samples [aria-pressed="true"]`).focus();
    };
    sides.replaceChildren(
      ...[0, 1].filter((n) => all[n].length).map((n) => side(testCase, n, all[n], chosen[n], shown[n], pick(n))),
    );
  };
  draw();
  return [
    el(
      "div.titled",
      el("h3", testCase.id, caseBadges(testCase)),
      copyButton("Copy a link", () => location.href),
    ),
    el(
      "dl",
      turns,
      field("Query", testCase.query),
      field("The user's goal", testCase.goal),
      field("Disputed", testCase.disputed),
      field("Likely cause", testCase.broken && testCase.likely),
    ),
    variables.length > 0 && fold(plural(variables.length, "variable"), () => el("dl", variables)),
    sides,
    testCase.preference && el("p", el("b", "The judge, comparing the two: "), testCase.preference),
    testCase.diverges && fold("Where the two runs differ", () => list(testCase.diverges)),
  ];
}

function side(testCase, number, samples, chosen, text, pick) {
  const outcome = samples[chosen];
  const buttons = samples.map(({ status }, n) =>
    el(
      `button.${TONES[status]}`,
      {
        type: "button",
        "aria-pressed": String(n === chosen),
        "aria-label": `Sample ${n + 1}: ${status}`,
        onclick: () => pick(n),
      },
      SIGNS[status],
    ),
  );
  const trace = () =>
    el(
      "dl",
      outcome.trace.map(([name, value]) => [el("dt", name), el("dd", el("pre", formatted(textOf(value))))]),
    );
  return el(
    "section.side",
    { "data-side": number },
    el(
      "h4",
      number ? "After" : "Before",
      badge(outcome.status, TONES[outcome.status]),
      outcome.cutOff && badge("cut off by the token limit", "doubtful"),
      outcome.cutShort && badge("cut short", "doubtful"),
      outcome.failedTurn && badge(`fails in turn ${outcome.failedTurn}`, "bad"),
    ),
    samples.length > 1 &&
      el("div.samples", { role: "group", "aria-label": "Samples" }, `${samples.length} samples`, buttons),
    outcome.transcript
      ? transcript(outcome)
      : el(
          "pre.answer",
          { dir: "auto", tabindex: 0 },
          text.length ? text : el("i.quiet", "text" in outcome ? "(empty)" : "(no answer)"),
        ),
    el("ul.checks", checkResults(testCase, outcome)),
    outcome.trace?.length > 0 && fold("Trace", trace),
    !outcome.trace &&
      "text" in outcome &&
      !chosen &&
      el("p.quiet", "For its trace, run ", el("code", "promptreg trace show"), " with this case."),
  );
}

function transcript({ transcript: lines, failedTurn }) {
  const line = ([label, text], n) => {
    const marks = Math.floor(n / 2) + 1 === failedTurn ? ".failed" : "";
    return [el(`dt${marks}`, label), el(`dd${marks}`, el("pre", { dir: "auto" }, textOf(text)))];
  };
  return el("dl.transcript", lines.map(line));
}

function checkResults(testCase, outcome) {
  const row = (status, ...content) =>
    el(
      `li.${TONES[status]}`,
      el("span.sign", { role: "img", "aria-label": status }, SIGNS[status]),
      el("div", content),
    );
  const judged = (outcome.judged ?? []).map((each) => {
    const what = textOf(each.criterion) || textOf(each.reference);
    const reason = each.reason && el("p.quiet", "The judge: ", each.reason);
    const overruled = each.overruled && el("p.quiet", "A second opinion overruled this grade.");
    return row(
      each.status,
      `${each.check}${what && ": " + what}`,
      reason,
      overruled,
      each.check !== "no_worse" && labelButtons(testCase, each),
    );
  });
  // A refused or empty answer fails before any check is made.
  const wereMade = outcome.status === "pass" || judged.length || outcome.failedAt?.length;
  const passed = (testCase.checks ?? []).filter(
    (text, n) => wereMade && textOf(text) && !outcome.failedAt?.includes(n),
  );
  const failed = judged.length ? [] : (outcome.failed ?? []);
  const error = outcome.error && !judged.length && row("error", outcome.error);
  return [error, failed.map((text) => row("fail", text)), judged, passed.map((text) => row("pass", textOf(text)))];
}
