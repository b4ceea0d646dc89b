// An order assistant on Ollama's JavaScript library, which ignores OLLAMA_HOST.
import ollama from "ollama";

const SYSTEM = "You help the customers of a shop. Returns are free for 30 days.";
const ORDERS = { 1041: "shipped", 1042: "packed", 1043: "cancelled" };
const parameters = { type: "object", properties: { number: { type: "string" } } };
const tools = [{ type: "function", function: { name: "get_order", parameters } }];

export async function answer(question) {
  const messages = [{ role: "system", content: SYSTEM }, { role: "user", content: question }];
  const stream = !question.startsWith("Where");
  for (;;) {
    const reply = await ollama.chat({ model: "toy", messages, tools, stream });
    const pieces = [];
    for await (const piece of stream ? reply : [reply]) pieces.push(piece.message);
    const calls = pieces.flatMap((piece) => piece.tool_calls ?? []);
    if (!calls.length) return pieces.map((piece) => piece.content).join("");
    const content = ORDERS[calls[0].function.arguments.number];
    messages.push({ role: "assistant", tool_calls: calls }, { role: "tool", content });
  }
}
