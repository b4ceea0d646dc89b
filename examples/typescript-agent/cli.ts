// An order assistant on the Vercel AI SDK. It knows nothing of promptreg.
import { readFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const shop: string = "a bicycle shop";
const system = `You help the customers of ${shop}. Returns are free for 30 days.`;
const orders: Record<string, string> = { "1041": "shipped", "1042": "packed", "1043": "cancelled" };

const result = streamText({
  model: openai("gpt-4.1-mini"),
  system,
  prompt: readFileSync(0, "utf8").trim(),
  tools: {
    get_order: tool({
      description: "Look up the status of an order.",
      inputSchema: z.object({ number: z.string() }),
      execute: async ({ number }) => orders[number] ?? "unknown",
    }),
  },
  stopWhen: stepCountIs(5),
});
for await (const piece of result.textStream) process.stdout.write(piece);
