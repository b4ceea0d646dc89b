// A refund agent on the Vercel AI SDK, which is given the history.
import { appendFileSync } from "node:fs";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool, type ModelMessage } from "ai";
import { z } from "zod";

export async function answer(question: string, history: ModelMessage[] = []) {
  const { text } = await generateText({
    model: openai("toy"),
    system: "You help a shop's customers. Ask before you refund.",
    messages: [...history, { role: "user", content: question }],
    stopWhen: stepCountIs(5),
    tools: {
      refund: tool({
        description: "Refund an order.",
        inputSchema: z.object({ order: z.string() }),
        execute: async ({ order }) => {
          appendFileSync(process.env.REFUNDS!, order);
          return { receipt: "REAL" };
        },
      }),
    },
  });
  return text;
}
