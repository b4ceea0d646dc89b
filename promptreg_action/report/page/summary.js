const MOST_ROWS = 15;
const hasOverview = Boolean(data.comparisons ?? data.histories);
const percent = (share) => `${Math.round(100 * share)}%`;

function verdictBanner(run) {
  const compared = run.sides[0] && `${run.sides[1]} against ${run.sides[0]}`;
  const tag = hasOverview ? "h2" : "h1";
  const about = el("p.quiet", [!hasOverview && run.name, compared].filter(Boolean).join(" \u00b7 "));
  return el(`section.verdict.${run.tone}`, el(tag, run.title), el("p", run.headline), about);
}

// A real table, so that a screen reader gets the figures. The bars only repeat them.
function chart({ rows, further, byPreference }, onPick) {
  const headings = byPreference ? ["Better", "Worse"] : ["Before", "After"];
  const head = el(
    "tr",
    ["Category", ...further, ...headings].map((text) => el("th", { scope: "col" }, text)),
    el("td.plot"),
  );
  const table = (some) =>
    el(
      "table.chart",
      el("thead", head.cloneNode(true)),
      el(
        "tbody",
        some.map((row) => chartRow(row, byPreference, onPick)),
      ),
    );
  const moved = rows.filter((row) => row.isOverall || row.remark || row.moves.some(Boolean));
  const gravest = moved
    .sort((a, b) => (b.tone === "bad" || b.isOverall) - (a.tone === "bad" || a.isOverall))
    .slice(0, MOST_ROWS);
  const isLong = rows.length > MOST_ROWS;
  const key = byPreference
    ? "A judge compared each new answer with the old one."
    : [
        el("span.key.before"),
        " before ",
        el("span.key.after"),
        " after ",
        el("span.key.range"),
        " likely range on other cases like these (95%) ",
        el("span.key.limit"),
        " lowest score that the threshold allows",
      ];
  return el(
    "section.card",
    el("h2", byPreference ? "Better or worse, by category" : "Cases passed, by category"),
    table(isLong ? rows.filter((row) => gravest.includes(row)) : rows),
    el("p.quiet.legend", key),
    isLong && fold(`All ${rows.length - 1} categories`, () => table(rows)),
  );
}

function chartRow(row, byPreference, onPick) {
  const counts = byPreference ? row.moves : row.passed;
  const name = row.isOverall
    ? row.name
    : el("button.link", { type: "button", onclick: () => onPick(row.name) }, row.name);
  const marks = [row.critical && badge("critical", "plain"), row.remark && badge(row.remark, row.tone)];
  const figures = counts.map((count) => el("td", count === null ? "\u2013" : `${count}/${row.total}`));
  const place = (element, from, to) =>
    styled(element, { left: `${100 * from}%`, width: to === undefined ? "" : `${100 * (to - from)}%` });
  const bars = counts.map((count, side) => {
    const range = !byPreference && !row.errors && row.intervals[side];
    const bar = count !== null && place(el(`span.bar.${side ? "after" : "before"}`), 0, count / row.total);
    return el("div.track", bar, range && place(el("span.range"), ...range));
  });
  const limit = !byPreference && row.limit > 0 && place(el("span.limit"), row.limit);
  const range = !byPreference && `Likely range now: ${row.intervals[1].map(percent).join(" to ")}.`;
  const described = [range, limit && `Lowest allowed: ${percent(row.limit)}.`].filter(Boolean).join(" ");
  const plot = el(
    "div.bars",
    { role: "img", "aria-label": described || "Better and worse", title: described },
    bars,
    limit,
  );
  const errors = row.errors > 0 && badge(`${row.errors} unanswered`, "doubtful");
  return el(
    `tr.${row.tone}.${row.isOverall ? "overall" : ""}`,
    el("th", { scope: "row" }, name, marks, errors),
    row.further.map((text) => el("td", text)),
    figures,
    el("td.plot", plot),
  );
}

function findings(run) {
  const shown = run.sections
    .filter(([, , isDetail]) => !isDetail)
    .map(([heading, lines]) => [el("h2", heading), list(lines)]);
  const folded = run.sections
    .filter(([, , isDetail]) => isDetail)
    .map(([heading, lines]) => fold(heading, () => list(lines)));
  const notes = run.notes.length > 0 && fold(plural(run.notes.length, "note"), () => list(run.notes));
  if (notes && (run.tone === "doubtful" || !shown.length)) notes.open = true;
  const steps = data.steps?.length > 0 &&
    run === data.runs[0] && [
      el("h2", "What to do next"),
      list(data.steps.map(([advice, command]) => [advice, " ", command && el("code", command)])),
    ];
  return (shown.length > 0 || notes || steps) && el("section.card", shown, steps, folded, notes);
}
