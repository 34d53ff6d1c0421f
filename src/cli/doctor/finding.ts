import { diagnose } from "../../schema/diagnostics.ts";

export interface Finding {
  readonly check: "endpoint" | "certificate" | "login" | "version" | "nodes" | "storages" | "privileges";
  readonly status: "ok" | "warning" | "error";
  readonly summary: string;
  /** More facts, or the remedy. */
  readonly detail: readonly string[];
}

export function finding(
  check: Finding["check"],
  status: Finding["status"],
  summary: string,
  ...detail: string[]
): Finding {
  return { check, status, summary, detail };
}

export function failure(check: Finding["check"], error: unknown): Finding {
  const { summary, detail } = diagnose(error);
  return finding(check, "error", summary, ...detail.split("\n").filter(Boolean));
}
