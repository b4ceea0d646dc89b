// The worker behind `javascript` checks, prompt functions and `app.call`. It runs under the user's Node, 18 or later.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import path from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const PROTOCOL = 1;
const FIELDS = ["output", "json", "calls", "query", "vars", "history"];
const AsyncFunction = (async () => {}).constructor;
const require = createRequire(path.join(process.cwd(), "check.js"));

// The protocol keeps stdout to itself; what user code prints goes to stderr.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

function send(message) {
  write(JSON.stringify({ protocol: PROTOCOL, ...message }) + "\n");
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
  if (!order.path) return (message) => evaluate(message.argument);
  const module = await import(pathToFileURL(path.join(order.tree, order.path)));
  const exported = module[order.function] ?? module.default?.[order.function];
  const action = order.is_application ? asFunction(exported, order.has_body) : exported;
  if (typeof action !== "function") throw new TypeError(`it exports no function called ${order.function}`);
  if (order.is_application) return (message) => answer(action, message.argument);
  return (message) => {
    if (!message.arguments) return call(action, message.argument);
    return action(...message.arguments.map((each) => each ?? undefined)); // so that defaults apply
  };
}

// An agent of the AI SDK has `generate`, and a LangGraph graph has `invoke`.
function asFunction(agent, hasBody) {
  const method = ["generate", "invoke"].find((name) => typeof agent?.[name] === "function");
  if (typeof agent === "function" || !method) return agent;
  if (hasBody) return (body) => agent[method](body);
  return async (query, history = []) => {
    const given = { messages: [...history, { role: "user", content: query }] };
    if (method === "generate") return agent.generate(given);
    const { messages } = await agent.invoke(given, { configurable: { thread_id: randomUUID() } });
    return messages.at(-1).text ?? messages.at(-1).content;
  };
}

async function answer(action, { query, vars, history, body, session, turn }) {
  if (body !== null) return plain(await action(body));
  const [, second, third] = parametersOf(action);
  if (turn && !second) {
    const message = "the function has no second parameter for the history or the session";
    throw Object.assign(new Error(message), { name: "CannotConverse" });
  }
  const keepsSession = /session|thread/i.test(second ?? "");
  if (history.length && (turn ?? 1) === 1 && (!second || keepsSession)) {
    throw new TypeError("the case has a `history`, and the function has no second parameter for it");
  }
  if (query === null) return plain(await action(vars));
  if (keepsSession && (turn || action.length > 1)) return plain(await action(query, session));
  if (turn) return plain(await action(query, history, ...(/session|thread/i.test(third ?? "") ? [session] : [])));
  return plain(await (history.length ? action(query, history) : action(query)));
}

// A function's `length` leaves out the parameters that have a default.
function parametersOf(action) {
  const written = /^[^(=]*\(([^)]*)\)/.exec(String(action))?.[1] ?? "";
  const names = written.replace(/\[[^\]]*\]|\{[^}]*\}/g, "_").split(",").map((each) => each.split("=")[0].trim());
  return [...names, ...Array(Math.max(0, action.length - names.length)).fill("_")];
}

// The answer in a framework's result, a Response or a stream.
async function plain(result) {
  if (result instanceof Response) return result.text();
  if (result?.finalOutput !== undefined) return result.finalOutput;
  if (result?.constructor !== Object && result?.text !== undefined) return result.text;
  if (!result?.[Symbol.asyncIterator]) return result;
  let text = "";
  for await (const piece of result) text += typeof piece === "string" ? piece : Buffer.from(piece);
  return text;
}

let action;
for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  const reply = message.type === "load" ? { type: "ready" } : { id: message.id };
  try {
    if (message.type === "load") action = await load(message);
    else reply.output = (await action(message)) ?? null;
    send(reply);
  } catch (error) {
    send({ ...reply, output: undefined, error: String(error) || "an empty error" });
  }
}
process.exit();
