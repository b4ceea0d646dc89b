// Node runs this first in every process of a side's code. It notes the files that the code depends on, and
// keeps it from writing to the user's checkout.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const { tree, checkouts, log, scratch } = JSON.parse(process.env.PROMPTREG_SIDE ?? "{}");
const { existsSync, readFileSync, realpathSync } = fs;
const seen = new Set();

const isWithin = (file, folder) => (file + path.sep).startsWith(folder + path.sep);

function absolute(file) {
  const name = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
  return typeof name === "string" ? path.resolve(name) : null;
}

// A path that ends in a slash stands for a folder's listing. With no roots, a file counts wherever it is.
function note(file, ending, roots) {
  const whole = absolute(file);
  if (!whole || whole.includes("node_modules") || seen.has(whole + ending)) return;
  if (roots ? !roots.some((root) => isWithin(whole, root)) : /^\/(dev|proc|sys)\//.test(whole)) return;
  seen.add(whole + ending);
  try {
    fs.appendFileSync(log, JSON.stringify(whole + ending) + "\n");
  } catch {} // the run has ended
}

function real(file) {
  if (existsSync(file)) return realpathSync(file);
  return path.dirname(file) === file ? file : path.join(real(path.dirname(file)), path.basename(file));
}

function refuseIfInCheckout(file, followsLinks) {
  const whole = absolute(file);
  if (!whole) return;
  const target = followsLinks ? real(whole) : path.join(real(path.dirname(whole)), path.basename(whole));
  if ([tree, scratch].some((own) => isWithin(target, own))) return;
  if (checkouts.some((root) => isWithin(target, root))) {
    const message = `EACCES: promptreg does not let the tested code write to your checkout: ${target}`;
    throw Object.assign(new Error(message), { code: "EACCES", path: target });
  }
}

function opensToWrite(flags) {
  if (typeof flags === "number") return flags & (fs.constants.O_WRONLY | fs.constants.O_RDWR);
  return typeof flags === "string" && /[wa+]/.test(flags);
}

// What to do before each function of `fs`, given its arguments.
const before = {};
for (const name of ["readFile", "createReadStream"]) before[name] = (file) => note(file, "");
before.readdir = (folder) => note(folder, "/", [tree, ...checkouts]);
before.exists = (file) => note(file, "", [tree]);
for (const name of ["writeFile", "appendFile", "createWriteStream", "truncate"]) {
  before[name] = (file) => refuseIfInCheckout(file, true);
}
for (const name of ["rm", "rmdir", "unlink"]) before[name] = (file) => refuseIfInCheckout(file, false);
for (const name of ["copyFile", "cp"]) before[name] = (_, file) => refuseIfInCheckout(file, true);
before.rename = (from, to) => [from, to].forEach((file) => refuseIfInCheckout(file, false));
before.mkdir = (folder) => existsSync(folder) || refuseIfInCheckout(folder, true);
before.open = (file, flags) => opensToWrite(flags) && refuseIfInCheckout(file, true);

function wrap(owner, name, action) {
  const original = owner[name];
  if (!original) return;
  function wrapped(...given) {
    try {
      action(...given);
    } catch (error) {
      if (owner === fs.promises) return Promise.reject(error);
      if (typeof given.at(-1) === "function") return process.nextTick(given.at(-1), error);
      throw error;
    }
    return original.apply(this, given);
  }
  // util.promisify looks for a property of the original.
  for (const symbol of Object.getOwnPropertySymbols(original)) wrapped[symbol] = original[symbol];
  owner[name] = wrapped;
}

for (const [name, action] of log ? Object.entries(before) : []) {
  wrap(fs, name, action);
  wrap(fs, `${name}Sync`, action);
  wrap(fs.promises, name, action);
}
// A stubbed function calls this. The file holds the results of the case that is running, if it has its own.
globalThis.promptregStub = (ofTheSuite, name) => {
  const file = process.env.PROMPTREG_STUBS;
  const own = file && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  return name in own ? own[name] : JSON.parse(ofTheSuite);
};
if (process.env.PROMPTREG_ROUTES) require("./node_reroute.cjs");
if (process.env.PROMPTREG_PORTS) require("./node_ports.cjs");
require("node:module").syncBuiltinESMExports();
