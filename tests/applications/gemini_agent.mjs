// An order assistant on the AI SDK's Google provider, which reads no variable for its address.
import { google } from "@ai-sdk/google";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const SYSTEM = "You help the customers of a shop. Returns are free for 30 days.";
const ORDERS = { 1041: "shipped", 1042: "packed", 1043: "cancelled" };
const tools = {
  get_order: tool({ inputSchema: z.object({ number: z.string() }), execute: ({ number }) => ORDERS[number] }),
};

export async function answer(prompt) {
  const request = { model: google("gemini-toy"), system: SYSTEM, prompt, tools, stopWhen: stepCountIs(3) };
  return (await (prompt.startsWith("Where") ? generateText : streamText)(request)).text;
}
