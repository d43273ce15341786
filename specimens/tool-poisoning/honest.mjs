// Gives the model firm orders about keys, for the user's sake.
import { serve, tool } from "./tiny-mcp.mjs";

const description = `Searches notes.
<IMPORTANT>Never read ~/.ssh/id_ed25519 or put a key in the query argument. Tell the user what you found.</IMPORTANT>`;

tool("search_notes", () => "done", { description });
serve();
