// What stands above the runs of `compare` and `history`. `open` shows the run with a given number.
function runButton(name, number, open, ...content) {
  return el(name, { type: "button", "data-run": number, onclick: () => open(number) }, ...content);
}

function comparisonCard({ name, conclusion, runs, headings, rows, legend }, open) {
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
  const verdicts = runs.map((number) => {
    const { sides, title, tone, headline } = data.runs[number];
    return el("li", runButton("button.link", number, open, sides[1]), badge(title, tone), el("p", headline));
  });
  const table = el("table.figures", el("thead", head), el("tbody", body));
  return el(
    "section.card",
    el("h2", name),
    el("p.conclusion", conclusion),
    el("ul.versions", verdicts),
    el("div.scroll", { role: "region", "aria-label": name, tabindex: 0 }, table),
    el("p.quiet", legend.join("; ")),
  );
}

function historyCard({ name, series, commits }, open) {
  const items = commits.map(([number, line]) => el("li", runButton("button.link", number, open, line)));
  return el(
    "section.card",
    el("h2", `${name}: today's cases passed at each commit`),
    el(
      "div.trends",
      series.map((each) => trend(each, commits, open)),
    ),
    el("p.quiet", "Choose a point to see its commit. Red: it regressed there. Dashed: the pin. ?: answers are missing."),
    el("ol.commits", items),
  );
}

// Each chart has its own scale, so that a slow decline shows.
function trend({ name, critical, unit, points, pin }, commits, open) {
  const levels = [...points.map(([value]) => value), pin].filter((value) => value !== null);
  const [low, high] = levels.length ? [Math.min(...levels), Math.max(...levels)] : [0, 0];
  const top = (value) => (value === null || high === low ? 50 : (100 * (high - value)) / (high - low));
  const line = points.flatMap(([value], n) => (value === null ? [] : `${n + 0.5},${top(value)}`)).join(" ");
  const columns = points.map(([value, fell], n) => {
    const dot = styled(el(value === null ? "span.gap" : `span.dot.${fell ? "bad" : ""}`), { top: `${top(value)}%` });
    const column = runButton("button.commit", commits[n][0], open, dot);
    const label = `${n + 1}. ${commits[n][1]} (${value ?? "unknown"} ${unit})`;
    return Object.assign(column, { title: label, ariaLabel: label, tabIndex: -1 });
  });
  const [first, last] = [points[0], points.at(-1)].map(([value]) => value ?? "?");
  const summary = `${first === last ? last : `${first} \u2192 ${last}`} ${unit}${pin === null ? "" : `; pinned at ${pin}`}`;
  const ticks = [...new Set([high, low])].map((value) => styled(el("span.tick", value), { top: `${top(value)}%` }));
  return el(
    "figure.trend",
    el("figcaption", el("b", name), critical && badge("critical", "plain"), el("p.quiet", summary)),
    el(
      "div.area",
      ticks,
      pin !== null && styled(el("span.pin"), { top: `${top(pin)}%` }),
      el("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none" }, el("polyline", { points: line })),
      columns,
    ),
    el("div.axis.quiet", el("span", "commit 1"), points.length > 1 && el("span", points.length)),
  );
}
