"""From a folder, a table or arrays to rows, and from rows to items."""
