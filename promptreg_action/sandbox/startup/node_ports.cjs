// Moves a Node server from its usual port to a free one.
const { appendFileSync, readFileSync } = require("node:fs");
const net = require("node:net");

const { log, redirects } = JSON.parse(process.env.PROMPTREG_PORTS);
const LOOPBACK = [undefined, null, "localhost", "127.0.0.1", "::1", "0.0.0.0", "::", ""];

// Gives the options of `listen` or `connect` if they name a port of this machine, and the callback.
function parse(given) {
  const [first, second] = given;
  const options = typeof first === "object" ? first : { port: first, host: typeof second === "string" ? second : undefined };
  const isFixed = Number(options?.port) > 0 && LOOPBACK.includes(options.host);
  return [isFixed && options, given.filter((each) => typeof each === "function")];
}

const { listen, address } = net.Server.prototype;
net.Server.prototype.listen = function (...given) {
  const [options, callbacks] = parse(given);
  if (!options) return listen.apply(this, given);
  const port = Number(options.port);
  this.prependOnceListener("listening", () => {
    appendFileSync(log, JSON.stringify([port, "127.0.0.1", address.call(this).port]) + "\n");
    // The server prints this address, and may build links from it.
    this.address = () => address.call(this) && { ...address.call(this), port };
  });
  return listen.call(this, { ...options, port: 0, host: "127.0.0.1" }, ...callbacks);
};

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...given) {
  const [options, callbacks] = parse(given.flat());
  const lines = redirects && options ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
  const [, host, port] = lines.map((line) => JSON.parse(line)).findLast(([usual]) => usual === Number(options.port)) ?? [];
  return port ? connect.call(this, { ...options, host, port }, ...callbacks) : connect.apply(this, given);
};
