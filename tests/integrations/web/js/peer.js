// Calls the service at the given address with LangSmith's SDK, and answers that service's call back.
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, RunTree } from "langsmith";
import { getCurrentRunTree, traceable, withRunTree } from "langsmith/traceable";

const client = new Client();
const callee = traceable(async () => "done", { name: "callee", client });

const server = createServer(async (request, response) => {
  const parent = RunTree.fromHeaders(request.headers, { client, tracingEnabled: true });
  response.end(await withRunTree(parent, callee));
});
await once(server.listen(0, "127.0.0.1"), "listening");

const caller = traceable(
  async (url) => {
    const back = `http://127.0.0.1:${server.address().port}`;
    const response = await fetch(`${url}/?${back}`, { headers: getCurrentRunTree().toHeaders() });
    return response.text();
  },
  { name: "caller", client, tags: ["peer"], metadata: { tenant: "açme, inc", plan: "gold" } },
);

console.log(await caller(process.argv[2]));
await client.awaitPendingTraceBatches();
server.close();
