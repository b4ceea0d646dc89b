// A refund agent on the Vercel AI SDK.
import { appendFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { tool, ToolLoopAgent } from "ai";
import { z } from "zod";

const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order: z.string() }),
  execute: async ({ order }) => {
    appendFileSync(process.env.REFUNDS!, order);
    return { receipt: "REAL" };
  },
});

export const agent = new ToolLoopAgent({
  model: openai("toy"),
  instructions: "You help a shop's customers. Ask before you refund.",
  tools: { refund },
});
