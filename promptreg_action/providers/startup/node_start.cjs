// Node runs this first in every process of a side's code. It notes the files that the code depends on.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const { tree, checkouts, log } = JSON.parse(process.env.PROMPTREG_SIDE ?? "{}");
const seen = new Set();

// A path that ends in a slash stands for a folder's listing.
function note(file, ending) {
  const name = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
  if (typeof name !== "string" || name.includes("node_modules")) return;
  const whole = path.resolve(name) + ending;
  if (seen.has(whole) || ![tree, ...checkouts].some((root) => whole.startsWith(root))) return;
  seen.add(whole);
  try {
    fs.appendFileSync(log, JSON.stringify(whole) + "\n");
  } catch {} // the run has ended
}

for (const owner of log ? [fs, fs.promises] : []) {
  for (const name of ["readFileSync", "readFile", "createReadStream", "existsSync", "readdirSync", "readdir"]) {
    const original = owner[name];
    if (!original) continue;
    owner[name] = function (file, ...rest) {
      note(file, name.startsWith("readdir") ? "/" : "");
      return original.call(this, file, ...rest);
    };
  }
}
require("node:module").syncBuiltinESMExports();
