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
    testCase.mustPass && badge("must pass", "plain"),
    testCase.flaky && badge("flaky", "doubtful"),
    testCase.known && badge("known failure", "plain"),
  ];
}

// `headings` name the two sides.
function caseDetail(testCase, headings = ["Before", "After"]) {
  const field = (name, text) => text && [el("dt", name), el("dd", el("pre", { dir: "auto" }, text))];
  const turns = (testCase.history ?? []).map(({ role, content, tool_calls }) =>
    field(`Earlier: ${role}`, typeof content === "string" ? content : JSON.stringify(content ?? tool_calls, null, 2)),
  );
  const variables = Object.entries(testCase.vars || {}).map(([name, text]) => field(name, formatted(textOf(text))));
  const all = [testCase.before ?? [], testCase.after];
  const outcomes = all.flat();
  const chosen = [0, 0];
  const sides = el("div.sides");
  const draw = () => {
    const pick = (n) => (sample) => {
      chosen[n] = sample;
      draw();
      sides.querySelector(`[data-side="${n}"] .samples [aria-pressed="true"]`).focus();
    };
    const pair = all.map((samples, n) => samples[chosen[n]]);
    const side = (n) =>
      el(
        "section.side",
        { "data-side": n },
        sideHeading(headings[n], pair[n]),
        all[n].length > 1 && sampleButtons(all[n], chosen[n], pick(n)),
        pair[n].transcript ? transcript(pair, n) : answerBox(pair, n),
        checkResults(testCase, pair[n]),
      );
    sides.replaceChildren(...[0, 1].filter((n) => pair[n]).map(side));
    revealDifferences(sides);
  };
  draw();
  return [
    el(
      "dl",
      turns,
      !testCase.after[0].transcript && field("Query", testCase.query),
      field("The user's goal", testCase.goal),
      field("Disputed", testCase.disputed),
      field("Likely cause", testCase.broken && testCase.likely),
    ),
    variables.length > 0 &&
      fold(
        plural(variables.length, "variable"),
        () => el("dl", variables),
        outcomes.some((each) => each.judged?.some(({ source }) => !textOf(source))),
      ),
    sides,
    testCase.preference && el("p", el("b", "The judge, comparing the two: "), testCase.preference),
    testCase.diverges && fold("Where the two runs differ", () => list(testCase.diverges)),
    outcomes.some((each) => each.trace?.length) && traces(testCase, headings),
    data.runs &&
      !outcomes.some((each) => each.trace) &&
      outcomes.some((each) => "text" in each) &&
      el("p.quiet", "For its trace, run ", el("code", "promptreg trace show"), " with this case."),
  ];
}

function sideHeading(heading, outcome) {
  return el(
    "h4",
    heading,
    badge(outcome.status, TONES[outcome.status]),
    outcome.cutOff && badge("cut off by the token limit", "doubtful"),
    outcome.cutShort && badge("cut short", "doubtful"),
    outcome.failedTurn && badge(`fails in turn ${outcome.failedTurn}`, "bad"),
  );
}

function sampleButtons(samples, chosen, pick) {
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
  return el("div.samples", { role: "group", "aria-label": "Samples" }, `${samples.length} samples`, buttons);
}

// One side's text, marked where it differs from the other's, if there is another.
function comparedText(side, own, other) {
  const content = other === undefined ? own : side ? wordDiff(other, own)[1] : wordDiff(own, other)[0];
  return el("pre.compared", { dir: "auto", tabindex: 0 }, content);
}

function answerBox(pair, side) {
  const [own, other] = [pair[side], pair[1 - side]].map((outcome) => outcome && answerText(outcome));
  const nothing = el("pre", el("i.quiet", "text" in pair[side] ? "(empty)" : "(no answer)"));
  const box = own ? comparedText(side, own, other) : nothing;
  box.classList.add("answer");
  return box;
}

function transcript(pair, side) {
  const line = ([label, text], n) => {
    const marks = Math.floor(n / 2) + 1 === pair[side].failedTurn ? ".failed" : "";
    const other = pair[1 - side]?.transcript?.[n];
    return [el(`dt${marks}`, label), el(`dd${marks}`, comparedText(side, textOf(text), other && textOf(other[1])))];
  };
  return el("dl.transcript", pair[side].transcript.map(line));
}

// The entries in front of the first difference are folded, so that the traces open at it.
function traces(testCase, headings) {
  const firsts = [testCase.before?.[0], testCase.after[0]];
  const column = (outcome, side) => {
    const entry = ([label, text, other]) => {
      const theirs = other === null ? undefined : formatted(textOf(other));
      const heading = el("dt", label, other !== null && badge("differs", "doubtful"));
      return [heading, el("dd", comparedText(side, formatted(textOf(text)), theirs))];
    };
    const start = Math.max(0, outcome.trace.findIndex(([, , other]) => other !== null));
    const shared = () => el("dl", outcome.trace.slice(0, start).map(entry));
    return el(
      "section.trace",
      el("h4", headings[side]),
      start > 0 && fold(`${plural(start, "earlier part")}, the same on both sides`, shared),
      el("dl", outcome.trace.slice(start).map(entry)),
    );
  };
  const columns = () => revealDifferences(el("div.sides", firsts.map((each, n) => each?.trace && column(each, n))));
  const looksTheSame = !firsts[1].transcript && answerText(firsts[0]) === answerText(firsts[1]);
  return fold("Trace", columns, Boolean(testCase.broken) && looksTheSame);
}
