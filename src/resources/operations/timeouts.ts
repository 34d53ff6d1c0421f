/** How long each operation waits, unless the user says otherwise. */
export const TIMEOUTS = { power: "30m", snapshot: "30m", backup: "24h", exec: "30m", drain: "2h" } as const;
