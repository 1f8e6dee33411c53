export type Commands = { hook: string[]; mcp: string[] | null };
