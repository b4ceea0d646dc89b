const MOST_ROWS = 15;
const percent = (share) => `${Math.round(100 * share)}%`;

function verdictBanner(run) {
  const compared = run.sides[0] && `${run.sides[1]} against ${run.sides[0]}`;
  const tag = data.overviews ? "h2" : "h1";
  const about = el("p.quiet", [run.name, compared].filter(Boolean).join(" \u00b7 "));
  return el(`section.verdict.${run.tone}`, el(tag, run.title), el("p", run.headline), about);
}

function scrolling(label, table) {
  return el("div.scroll", { role: "region", "aria-label": label, tabindex: 0 }, table);
}

function overview({ name, headings, rows, legend, lines }) {
  const head = el(
    "tr",
    headings.map((text) => el("th", { scope: "col" }, text)),
  );
  const body = rows.map(([label, critical, cells]) =>
    el(
      "tr",
      el("th", { scope: "row" }, label, critical && badge("critical", "plain")),
      cells.map(([text, tone]) => el(`td.${tone}`, text)),
    ),
  );
  const table = el("table.figures", el("thead", head), el("tbody", body));
  const key = el("p.quiet", legend.join("; "));
  return el(
    "section.card",
    el("h2", name),
    scrolling(name, table),
    key,
    el(
      "ol",
      lines.map((line) => el("li", line)),
    ),
  );
}

// A real table, so that a screen reader gets the figures. The bars only repeat them.
function chart({ rows, byPreference }, onPick) {
  const headings = byPreference ? ["Better", "Worse"] : ["Before", "After"];
  const head = el(
    "tr",
    ["Category", ...headings].map((text) => el("th", { scope: "col" }, text)),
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
        " lowest score allowed",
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
  const place = (element, from, to) => {
    Object.assign(element.style, { left: `${100 * from}%`, width: to === undefined ? "" : `${100 * (to - from)}%` });
    return element;
  };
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

function promptDiff(run) {
  const files = run.files.map(({ path, hunks }) => [
    el("h3", path),
    hunks.map((lines) => el("div.hunk", diffLines(lines))),
  ]);
  const repair = run.patch && [
    el("div.titled", el("h3", "A repair that passes the gate"), copyButton("Copy the patch", run.patch)),
    fold("Show the patch", () => el("pre.patch", run.patch)),
  ];
  return (files.length > 0 || repair) && el("section.card", { id: "edit" }, el("h2", "The edit"), files, repair);
}

function diffLines(lines) {
  const texts = lines.map(([, , text]) => text);
  // A removed line is compared with the added one that takes its place.
  for (const run of lines
    .map(([kind]) => kind)
    .join("")
    .matchAll(/(-+)(\++)/g)) {
    for (let n = 0; n < Math.min(run[1].length, run[2].length); n++) {
      const [old, now] = [run.index + n, run.index + run[1].length + n];
      [texts[old], texts[now]] = wordDiff(lines[old][2], lines[now][2]);
    }
  }
  return lines.map(([kind, number, text, marks], n) => {
    const named = new Map(marks.map(([, label, tone]) => [label, tone]));
    return el(
      `div.line.${{ "+": "added", "-": "removed" }[kind] ?? ""}`,
      el("span.number", `${number} ${kind}`),
      el(
        "span.code",
        marks.length ? highlighted(text, marks) : texts[n],
        [...named].map((pair) => badge(...pair)),
      ),
    );
  });
}

function highlighted(text, [first, ...others]) {
  if (!first) return text;
  const [words, , tone] = first;
  const at = text.indexOf(words);
  if (at < 0) return highlighted(text, others);
  return [
    highlighted(text.slice(0, at), others),
    el(`mark.${tone}`, words),
    highlighted(text.slice(at + words.length), others),
  ];
}

function coverageCard({ total, instructions, notes }) {
  const tones = { tested: "good", untested: "bad", unknown: "doubtful" };
  const lines = instructions.map(([path, line, status, text, why], n) => [
    path !== instructions[n - 1]?.[0] && el("h3", path),
    el(
      `div.line.${status}`,
      el("span.number", line),
      el("span.code", text, badge(status, tones[status]), why && el("span.quiet.why", why)),
    ),
  ]);
  return el("section.card", el("h2", total), lines, list(notes));
}
