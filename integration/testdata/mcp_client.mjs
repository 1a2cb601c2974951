// Puts the official TypeScript MCP client at a Go test's disposal: node mcp_client.mjs SERVER [ARG...]
//
// A line {id, method, params} on stdin calls that method of the client, and {id, result} or {id, error} answers it.
// {cancel: id} aborts a call. The first line of output has id 0, and tells of the server.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.env.PACKAGES}/`);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const print = (value) => console.log(JSON.stringify(value));
const [command, ...args] = process.argv.slice(2);
const transport = new StdioClientTransport({ command, args, env: process.env });
const client = new Client({ name: "hutch-test", version: "1" });
const timeout = 10 * 60 * 1000;
await client.connect(transport, { timeout });
print({ id: 0, result: { pid: transport.pid, instructions: client.getInstructions() } });

const calls = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, cancel } = JSON.parse(line);
  if (cancel) {
    calls.get(cancel).abort();
    continue;
  }
  calls.set(id, new AbortController());
  client[method](params, { signal: calls.get(id).signal, timeout }).then(
    (result) => print({ id, result }),
    (error) => print({ id, error: String(error) }),
  );
}
await client.close();
