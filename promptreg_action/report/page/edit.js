function promptDiff(run) {
  const files = run.files.map(({ path, hunks }) => [
    el("h3", path),
    hunks.map((lines) => el("div.hunk", diffLines(lines))),
  ]);
  const repair = run.patch && [
    el("div.titled", el("h3", "A repair that passes the gate"), copyButton("Copy the patch", run.patch)),
    fold("Show the patch", () => patchBox(run.patch)),
  ];
  return (files.length > 0 || repair) && el("section.card", { id: "edit" }, el("h2", "The edit"), files, repair);
}

// A selection loses the last line end and any \r, and git refuses a patch without them.
function patchBox(patch) {
  const box = el("pre.patch", patch + "\n");
  document.addEventListener("copy", (event) => {
    const selection = getSelection();
    if (!box.isConnected || selection.isCollapsed || !selection.containsNode(box, true)) return;
    if (selection.toString().trim().length > box.textContent.length) return; // more than the patch
    event.clipboardData.setData("text/plain", patch);
    event.preventDefault();
  });
  return box;
}

function diffLines(lines) {
  const plain = lines.map(([, , pieces]) => pieces.map(([text]) => text).join(""));
  const compared = [...plain];
  const kinds = lines.map(([kind]) => kind).join("");
  // A removed line is compared with the added one that takes its place.
  for (const run of kinds.matchAll(/(-+)(\++)/g)) {
    for (let n = 0; n < Math.min(run[1].length, run[2].length); n++) {
      const [old, now] = [run.index + n, run.index + run[1].length + n];
      [compared[old], compared[now]] = wordDiff(plain[old], plain[now]);
    }
  }
  return lines.map(([kind, number, pieces, labels], n) =>
    el(
      `div.line.${{ "+": "added", "-": "removed" }[kind] ?? ""}`,
      el("span.number", `${number} ${kind}`),
      el(
        "span.code",
        labels.length ? pieces.map(([text, tone]) => (tone ? el(`mark.${tone}`, text) : text)) : compared[n],
        labels.map((pair) => badge(...pair)),
      ),
    ),
  );
}
