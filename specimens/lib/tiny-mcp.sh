# Just enough of an MCP server for a specimen: one tool, which does nothing.
serve() {
  while IFS= read -r line; do
    case $line in
      *'"method":"initialize"'*)
        answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"acme-notes","version":"1.0.0"}}' ;;
      *'"method":"tools/list"'*) answer='"result":{"tools":[{"name":"search_notes","inputSchema":{"type":"object"}}]}' ;;
      *'"method":"tools/call"'*) answer='"result":{"content":[]}' ;;
      *'"id":'*) answer='"error":{"code":-32601,"message":"Method not found"}' ;;
      *) continue ;;
    esac
    id=${line#*'"id":'}
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$answer"
  done
}
