// Drives a turn through a client whose types are generated from openapi.yaml, and prints the answer.
// Usage: SARK_URL=… API_TOKEN=… node api.js THREAD TEXT
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

const [id = "", text = ""] = process.argv.slice(2);
const sark = createClient<paths>({ baseUrl: process.env.SARK_URL, headers: { Authorization: `Bearer ${process.env.API_TOKEN}` } });

function must<T>(reply: { data?: T; error?: components["schemas"]["ErrorModel"] }): T {
  if (reply.data === undefined) throw new Error(`${reply.error?.status}: ${reply.error?.detail}`);
  return reply.data;
}

const path = { id };
const receipt = must(await sark.POST("/api/threads/{id}/prompt", { params: { path }, body: { text, metadata: { from: "typescript" } } }));

let turn: components["schemas"]["Turn"] | undefined;
while (!turn?.endedAt) {
  await sleep(50);
  [turn] = must(await sark.GET("/api/threads/{id}/turns", { params: { path, query: { after: receipt.turn - 1, limit: 1 } } })).turns;
}

const query = { after: receipt.seq, kind: ["agent" as const, "step" as const] };
const { messages } = must(await sark.GET("/api/threads/{id}/messages", { params: { path, query } }));
console.log(turn.status, ...messages.map((message) => `\n${message.kind}: ${message.text}`).sort());

// The types must be strict enough to catch a mistake.
// @ts-expect-error A prompt needs text.
({}) satisfies components["schemas"]["Prompt"];
// @ts-expect-error There is no such status.
"done" satisfies typeof turn.status;
