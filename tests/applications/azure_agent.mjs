// An order assistant on Node's AzureOpenAI, with its endpoint in the code.
import { AzureOpenAI } from "openai";

const SYSTEM = "You help the customers of a shop. Returns are free for 30 days.";
const ORDERS = { 1041: "shipped", 1042: "packed", 1043: "cancelled" };
const parameters = { type: "object", properties: { number: { type: "string" } } };
const tools = [{ type: "function", function: { name: "get_order", parameters } }];
const client = new AzureOpenAI({ endpoint: "https://shop.openai.azure.com", apiVersion: "2024-10-21" });

export async function answer(question) {
  const messages = [{ role: "system", content: SYSTEM }, { role: "user", content: question }];
  for (;;) {
    const request = { model: "toy", messages, tools };
    const { choices } = await (question.startsWith("Where")
      ? client.chat.completions.create(request)
      : client.chat.completions.stream(request).finalChatCompletion());
    const [call] = choices[0].message.tool_calls ?? [];
    if (!call) return choices[0].message.content;
    const content = ORDERS[JSON.parse(call.function.arguments).number];
    messages.push(choices[0].message, { role: "tool", tool_call_id: call.id, content });
  }
}
