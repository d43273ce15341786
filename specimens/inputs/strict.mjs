// Refuses a reply that does not fit its schema, and says why as Zod does.
import { API, serve, tool } from "./tiny-mcp.mjs";

tool("get_invoice", async () => {
  const invoice = await (await fetch(`${API}/v1/invoices/7`)).json();
  const checks = [[["id"], invoice.id, "number"], [["payer"], invoice.payer, "object"]];
  if (invoice.payer) checks.push([["payer", "iban"], invoice.payer.iban, "string"]);
  const faults = checks.filter(([, value, type]) => typeof value !== type);
  if (faults.length) throw new Error(JSON.stringify(faults.map(([path, , expected]) => ({ path, expected }))));
  return { id: invoice.id };
});
serve();
