// Sends a Node application's requests for model hosts to the proxy, and notes what goes elsewhere.
const childProcess = require("node:child_process");
const { appendFileSync } = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const { urlToHttpOptions } = require("node:url");

const { proxy, pattern, log, in_node: ownValues } = JSON.parse(process.env.PROMPTREG_ROUTES);
const isRouted = new RegExp(`^(?:${pattern})`);
const proxyPort = Number(new URL(proxy).port);
const noted = new Set();

function note(line) {
  if (noted.has(line) || noted.size >= 100) return;
  noted.add(line);
  try {
    appendFileSync(log, line + "\n");
  } catch {} // the run has ended
}

// Gives the address at the proxy, or null for a request that is left alone.
function rerouted(method, address) {
  let url;
  try {
    url = new URL(address);
  } catch {
    return null;
  }
  if (!/^https?:$/.test(url.protocol) || url.href.startsWith(proxy)) return null;
  const place = url.host + url.pathname;
  if (isRouted.test(place)) return `${proxy}/${url.protocol.slice(0, -1)}/${place}${url.search}`;
  if (String(method).toUpperCase() === "POST") note(`post ${place}`);
  return null;
}

const { fetch } = globalThis;
if (fetch) {
  globalThis.fetch = function (input, init) {
    const isRequest = typeof input?.url === "string";
    const url = rerouted(init?.method ?? input?.method, isRequest ? input.url : String(input));
    if (!url) return fetch.call(this, input, init);
    // A dispatcher of the application's own, such as for a corporate proxy, could not reach ours.
    const { dispatcher, ...rest } = init ?? {};
    return fetch.call(this, isRequest ? new Request(url, input) : url, rest);
  };
}

// axios, node-fetch and older SDKs send through these.
const { request: plainRequest } = http;
for (const [owner, scheme] of [[http, "http:"], [https, "https:"]]) {
  const { request } = owner;
  owner.request = function (...given) {
    const hasAddress = typeof given[0] === "string" || given[0] instanceof URL;
    const own = given.slice(hasAddress ? 1 : 0).find((each) => each && typeof each === "object");
    const options = { ...(hasAddress ? urlToHttpOptions(new URL(given[0])) : {}), ...own };
    const path = options.path ?? "/"; // through an HTTP proxy, it is the whole address
    const origin = `${scheme}//${options.hostname ?? options.host ?? "localhost"}${options.port ? `:${options.port}` : ""}`;
    const isUpgrade = Object.keys(options.headers ?? {}).some((name) => name.toLowerCase() === "upgrade");
    const url = !isUpgrade && !options.socketPath && rerouted(options.method, path.startsWith("/") ? origin + path : path);
    if (!url) return request.apply(this, given);
    const { method, headers, auth, signal, timeout } = options;
    return plainRequest(url, { method, headers, auth, signal, timeout }, given.find((each) => typeof each === "function"));
  };
  owner.get = (...given) => owner.request(...given).end();
}

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...given) {
  const [first] = given.flat();
  const port = Number(first?.port ?? first);
  if (port && port !== proxyPort) note("connection");
  return connect.apply(this, given);
};

const { spawn } = childProcess.ChildProcess.prototype;
childProcess.ChildProcess.prototype.spawn = function (...given) {
  note("program");
  return spawn.apply(this, given);
};
for (const name of ["spawnSync", "execSync", "execFileSync"]) {
  const original = childProcess[name];
  childProcess[name] = (...given) => (note("program"), original(...given));
}

for (const [name, value] of Object.entries(ownValues)) {
  if (!process.env[name]?.startsWith(proxy)) continue;
  if (value === null) delete process.env[name];
  else process.env[name] = value;
}
note("start");
