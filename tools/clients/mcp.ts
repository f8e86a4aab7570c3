// Calls each of sark's tools with the official MCP client.
// Usage: SARK_URL=… THREAD_TOKEN=… node mcp.js
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "sark-test", version: "1" });
const headers = { Authorization: `Bearer ${process.env.THREAD_TOKEN}` };
await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", process.env.SARK_URL), { requestInit: { headers } }));

const uncalled = new Set((await client.listTools()).tools.map((tool) => tool.name));

async function call(name: string, args: Record<string, unknown>): Promise<string> {
  assert(uncalled.delete(name), `${name} is not listed`);
  const { content, isError } = CallToolResultSchema.parse(await client.callTool({ name, arguments: args }));
  const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
  assert(!isError, text);
  return text;
}

const ts = (await call("slack_post_message", { text: "draft" })).match(/\d+\.\d+/)?.[0];
await call("slack_update_message", { ts, text: "from TypeScript" });
await call("slack_add_reaction", { name: "tada" });
await call("slack_upload_file", { filename: "a.txt", content: "hello" });
assert.match(await call("slack_get_thread", {}), /from TypeScript/);
assert.deepEqual([...uncalled], []);

const elsewhere = await client.callTool({ name: "slack_post_message", arguments: { text: "x", channel: "C1" } });
assert(elsewhere.isError, "no tool takes a destination");
await client.close();
