// The official SDK's client. Arguments: the SDK's folder, a call as JSON, and the server's command.
const [sdk, call, command, ...args] = process.argv.slice(2);
const { Client } = await import(`${sdk}/dist/esm/client/index.js`);
const { StdioClientTransport } = await import(`${sdk}/dist/esm/client/stdio.js`);

const client = new Client({ name: "test", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const { tools } = await client.listTools();
console.log(JSON.stringify({ tools: tools.length, result: await client.callTool(JSON.parse(call)) }));
await client.close();
