const STATUS_TONES = { tested: "good", untested: "bad", unknown: "doubtful" };
const STATUS_MEANINGS = {
  tested: "The search stops at the first case that keeps failing without it, and then tries a few likely ones once. Other cases may depend on it too.",
  untested: "No case fails without it alone.",
  unknown: "The search could not tell whether a case depends on it.",
};

function coverageCard({ total, files, instructions, notes }) {
  const panel = el("article.detail", { "aria-live": "polite" }, el("p.quiet", "Choose an instruction."));
  const choose = (element, number) => {
    card.querySelector(".instruction[aria-pressed='true']")?.setAttribute("aria-pressed", false);
    element.setAttribute("aria-pressed", true);
    panel.replaceChildren(el("div", instructionDetail(instructions[number], element.textContent)));
    panel.firstChild.firstChild.scrollIntoView({ block: "nearest" });
  };
  // A button could not break across lines, as a sentence must.
  const instruction = (text, number) => {
    const { status } = instructions[number];
    const attributes = { role: "button", tabindex: 0, title: status, "aria-pressed": "false" };
    const element = el(`span.instruction.${status}`, attributes, text);
    element.addEventListener("click", () => choose(element, number));
    element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") (event.preventDefault(), choose(element, number));
    });
    return element;
  };
  const written = files.map(([path, pieces]) => [
    el("h3", path),
    el(
      "pre.prompt",
      pieces.map(([text, number]) => (number === null ? text : instruction(text, number))),
    ),
  ]);
  const key = Object.keys(STATUS_TONES).map((status) => [el(`span.swatch.${status}`, status), " "]);
  const card = el(
    "section.card",
    el("h2", total),
    el("p.quiet", key),
    el("div.covered", el("div", written), panel),
    list(notes),
  );
  return card;
}

function instructionDetail({ place, status, why, cases }, text) {
  const witness = (testCase, number) =>
    el(
      "section.witness",
      el("h3", testCase.id, number ? badge("failed in one trial", "doubtful") : badge("confirmed", "plain")),
      caseDetail(testCase, ["With it", "Without it"]),
    );
  return [
    el("h3", place, badge(status, STATUS_TONES[status])),
    el("pre.answer", text),
    el("p.quiet", STATUS_MEANINGS[status]),
    !cases.length && why && el("p", why),
    cases.map(witness),
  ];
}
