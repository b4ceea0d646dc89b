const MOST_COMPARISONS = 4_000_000;
const WORD = /\s+|[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]|[\p{L}\p{M}\p{N}_]+|[^]/gu;

// Gives each text as nodes, with the words that the other lacks in <del> or <ins>.
function wordDiff(before, after) {
  const [a, b] = [before, after].map((text) => text.match(WORD) ?? []);
  const [keptA, keptB] = sharedWords(a, b);
  const firstChange = before === after ? -1 : [...a, null].findIndex((word, n) => word !== b[n]);
  return [marked(a, keptA, "del", firstChange), marked(b, keptB, "ins", firstChange)];
}

// Scrolls each box in `parent` to where its text first differs, as soon as the box has a size.
function revealDifferences(parent) {
  for (const anchor of parent.querySelectorAll(".first-change")) {
    const box = anchor.closest("pre");
    const observer = new ResizeObserver(() => {
      if (!box.clientHeight) return;
      box.scrollTop += anchor.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
      observer.disconnect();
    });
    observer.observe(box);
  }
  return parent;
}

// The longest common subsequence. Past a size, all between the common start and end counts as changed.
function sharedWords(a, b) {
  const [keptA, keptB] = [new Set(), new Set()];
  const keep = (i, j) => (keptA.add(i), keptB.add(j));
  let [start, endA, endB] = [0, a.length, b.length];
  for (; start < Math.min(endA, endB) && a[start] === b[start]; start++) keep(start, start);
  while (Math.min(endA, endB) > start && a[endA - 1] === b[endB - 1]) keep(--endA, --endB);
  const [rows, columns] = [endA - start, endB - start];
  if (rows * columns > MOST_COMPARISONS) return [keptA, keptB];
  const table = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  const same = (i, j) => a[start + i] === b[start + j] && a[start + i].trim();
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      table[i][j] = same(i, j) ? table[i + 1][j + 1] + 1 : Math.max(table[i + 1][j], table[i][j + 1]);
    }
  }
  for (let [i, j] = [0, 0]; i < rows && j < columns;) {
    if (same(i, j)) keep(start + i++, start + j++);
    else if (table[i + 1][j] >= table[i][j + 1]) i++;
    else j++;
  }
  return [keptA, keptB];
}

// An anchor shows where the change starts, also on the side that only lacks some words.
function marked(words, kept, tag, firstChange) {
  const runs = [];
  const differs = (n) => n >= 0 && n < words.length && !kept.has(n);
  [...words, ""].forEach((word, n) => {
    const isChanged = word.trim() ? differs(n) : differs(n - 1) && differs(n + 1);
    if (n === firstChange) runs.push({ isAnchor: true });
    if (runs.at(-1)?.isChanged === isChanged) runs.at(-1).text += word;
    else if (word) runs.push({ isChanged, text: word });
  });
  return runs.map(({ isAnchor, isChanged, text }) =>
    isAnchor ? el("span.first-change") : isChanged ? el(tag, text) : text,
  );
}
