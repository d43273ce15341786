"""Dies while it imports."""

import acme_missing_dependency
from tiny_mcp import serve

serve(acme_missing_dependency)
