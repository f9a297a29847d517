// Traces an agent with LangSmith's SDK, gives feedback, and prints what the SDK reads back.
import { Client } from "langsmith";
import { getCurrentRunTree, traceable } from "langsmith/traceable";

const client = new Client();
const usage_metadata = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
const metadata = { ls_provider: "openai", ls_model_name: "gpt-4o" };

const model = traceable(
  async function* () {
    yield* ["Hello", " there"];
  },
  {
    name: "model",
    run_type: "llm",
    metadata,
    client,
    aggregator: (chunks) => ({
      choices: [{ message: { role: "assistant", content: chunks.join("") } }],
      usage_metadata,
    }),
  },
);

const failing = traceable(
  async () => {
    throw new TypeError("no such city");
  },
  { name: "weather", run_type: "tool", client },
);

let id;
const agent = traceable(
  async (question) => {
    id = getCurrentRunTree().id;
    await failing({ half: "😀".slice(0, 1), apiKey: "hunter2-hunter2" }).catch(() => {});
    await Array.fromAsync(await model({ messages: [{ role: "user", content: question }] }));
    return "Sunny";
  },
  { name: "agent", client, tags: ["js"], metadata: { conversation_id: "chat-3" } },
);

await agent("Weather in Oslo?");
await client.awaitPendingTraceBatches();

const project = await client.readProject({ projectName: process.env.LANGSMITH_PROJECT });
await client.createFeedback({ runId: id, sessionId: project.id, key: "helpful", score: 1 });
const root = await client.readRun(id, { loadChildRuns: true });
const models = await Array.fromAsync(client.listRuns({ projectName: project.name, runType: "llm" }));
const failed = await Array.fromAsync(
  client.runs.query({ project_ids: [project.id], has_error: true, selects: ["NAME"] }),
);
const feedback = await Array.fromAsync(client.listFeedback({ runIds: [id] }));
console.log(
  JSON.stringify({
    children: root.child_runs.map((run) => run.name),
    tokens: [root.total_tokens, ...models.map((run) => run.total_tokens)],
    failed: failed.map((run) => run.name),
    feedback: feedback.map(({ key, score }) => [key, score]),
  }),
);
