// The worker behind `javascript` checks. It runs under the user's Node (18 or later), and needs no package.
import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";

const PROTOCOL = 1;
const FIELDS = ["output", "json", "calls", "query", "vars", "history"];
const AsyncFunction = (async () => {}).constructor;
const require = createRequire(path.join(process.cwd(), "check.js"));

// The protocol keeps stdout to itself; what user code prints goes to stderr.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

// A result is cached under the files that were read for it.
const opened = new Set();
for (const [owner, names] of [
  [fs, ["readFileSync", "readFile", "createReadStream"]],
  [fs.promises, ["readFile"]],
]) {
  for (const name of names) {
    const original = owner[name];
    owner[name] = function (file, ...rest) {
      if (typeof file === "string") opened.add(path.resolve(file));
      if (file instanceof URL && file.protocol === "file:") opened.add(fileURLToPath(file));
      return original.call(this, file, ...rest);
    };
  }
}
syncBuiltinESMExports();

function send(message) {
  const files = [...opened].filter((file) => !file.split(path.sep).includes("node_modules"));
  write(JSON.stringify({ protocol: PROTOCOL, files, ...message }) + "\n");
  opened.clear();
}

function compile(source) {
  const parameters = [...FIELDS, "context", "require"];
  try {
    return new AsyncFunction(...parameters, `return (${source.trim().replace(/;$/, "")}\n)`);
  } catch {
    // In a block, so that the statements may declare a `json` of their own.
    return new AsyncFunction(...parameters, `{${source}\n}`);
  }
}

async function evaluate({ expression, ...argument }) {
  const result = await compile(expression)(...FIELDS.map((name) => argument[name]), argument, require);
  return typeof result === "function" ? call(result, argument) : result;
}

// A function whose first parameter is called `output` takes the text, and then the rest.
function call(action, argument) {
  const takesText = action.length > 1 || /^(?:async\s+)?(?:[^(=]*\(\s*)?output\b/.test(String(action));
  return takesText ? action(argument.output, argument) : action(argument);
}

async function load(order) {
  if (!order.path) return evaluate;
  const module = await import(pathToFileURL(path.join(order.tree, order.path)));
  const action = module[order.function] ?? module.default?.[order.function];
  if (typeof action !== "function") throw new TypeError(`it exports no function called ${order.function}`);
  return (argument) => call(action, argument);
}

let action;
for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  const reply = message.type === "load" ? { type: "ready" } : { id: message.id };
  try {
    if (message.type === "load") action = await load(message);
    else reply.output = (await action(message.argument)) ?? null;
    send(reply);
  } catch (error) {
    send({ ...reply, output: undefined, error: String(error) || "an empty error" });
  }
}
process.exit();
