// Makes tool calls with an official TypeScript client, and prints the tool names and the results.
// The argument is JSON: {sdk: 1 | 2, command: [...] or url, token, calls: [{name, arguments}]}.
const job = JSON.parse(process.argv[2]);

const modules =
  job.sdk === 1
    ? ["index", "stdio", "sse", "streamableHttp"].map((name) => `sdk/client/${name}.js`)
    : ["client", "client/stdio"];
const sdk = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

function transport() {
  if (job.command) {
    const [command, ...args] = job.command;
    return new sdk.StdioClientTransport({ command, args, env: process.env });
  }
  const Transport = job.url.endsWith("/sse")
    ? sdk.SSEClientTransport
    : sdk.StreamableHTTPClientTransport;
  const headers = job.token ? { Authorization: `Bearer ${job.token}` } : {};
  return new Transport(new URL(job.url), { requestInit: { headers } });
}

const client = new sdk.Client({ name: "typescript-test", version: "1" }, job.options ?? {});
await client.connect(transport());
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of job.calls) {
  results.push(await client.callTool(call));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
