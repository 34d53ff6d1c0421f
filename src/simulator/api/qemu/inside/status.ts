/** `cloud-init status`, as version 25.1 prints it. */
import { sortedEntries } from "../../../core/text.ts";
import { type Exit, type System, sinceBoot } from "./system.ts";

interface Report {
  readonly status: string;
  readonly extended_status: string;
  readonly boot_status_code: string;
  readonly datasource: string;
  readonly detail: string;
  readonly last_update: string;
  readonly errors: readonly string[];
  readonly recoverable_errors: { readonly WARNING?: readonly string[] };
}

const QUIET = { datasource: "", last_update: "", errors: [], recoverable_errors: {} };

export function dataSourceOf({ seed }: System): string {
  return `DataSourceNoCloud [seed=${seed?.device}]`;
}

function reportOf(system: System): Report {
  const { seed, cloudInit } = system;
  if (!seed) {
    const detail = "Cloud-init disabled by cloud-init-generator";
    return {
      ...QUIET,
      status: "disabled",
      extended_status: "disabled",
      boot_status_code: "disabled-by-generator",
      detail,
    };
  }
  const enabled = { ...QUIET, boot_status_code: "enabled-by-generator" };
  if (cloudInit === "cleaned") {
    const detail = "Cloud-init enabled by systemd cloud-init-generator";
    return { ...enabled, status: "not started", extended_status: "not started", detail };
  }
  const uptime = Math.min(sinceBoot(system), system.run.behaviour.cloudInitMs) + system.run.behaviour.bootMs;
  const last_update = new Date(uptime).toUTCString().replace("GMT", "+0000");
  const found = { ...enabled, datasource: "nocloud", detail: dataSourceOf(system), last_update };
  if (!cloudInit) return { ...found, status: "running", extended_status: "running" };
  const { errors, warnings } = cloudInit;
  const ended = { ...found, errors, recoverable_errors: warnings.length > 0 ? { WARNING: warnings } : {} };
  if (errors.length > 0) return { ...ended, status: "error", extended_status: "error - done" };
  return { ...ended, status: "done", extended_status: warnings.length > 0 ? "degraded done" : "done" };
}

function longForm(report: Report): string[] {
  const items = (texts: readonly string[]): string[] => texts.map((text) => `\t- ${text.replaceAll("\n", " ")}`);
  const { errors, recoverable_errors } = report;
  return [
    `extended_status: ${report.extended_status}`,
    `boot_status_code: ${report.boot_status_code}`,
    ...(report.last_update ? [`last_update: ${report.last_update}`] : []),
    `detail: ${report.detail}`,
    ...(errors.length > 0 ? ["errors:", ...items(errors)] : ["errors: []"]),
    ...(recoverable_errors.WARNING
      ? ["recoverable_errors:", "WARNING:", ...items(recoverable_errors.WARNING)]
      : ["recoverable_errors: {}"]),
  ];
}

/** All that went wrong is put down to the last stage. */
function jsonForm(report: Report): string {
  const { errors, recoverable_errors, status, datasource } = report;
  const passed = { errors: [], finished: 0, recoverable_errors: {}, start: 0 };
  const stages = datasource && {
    init: passed,
    "init-local": passed,
    "modules-config": passed,
    "modules-final": { errors, finished: status === "running" ? null : 0, recoverable_errors, start: 0 },
    stage: status === "running" ? "modules-final" : null,
  };
  return JSON.stringify(Object.fromEntries(sortedEntries<unknown>({ ...report, ...stages })), null, 2);
}

/** Nothing while `--wait` waits. */
export function cloudInitStatus(system: System, args: readonly string[]): Exit | undefined {
  const report = reportOf(system);
  const has = (...names: string[]): boolean => names.some((name) => args.includes(name));
  if (has("--wait", "-w") && /^(running|not started)$/.test(report.status)) return undefined;
  const text = [`status: ${report.status}`, ...(has("--long", "-l") ? longForm(report) : [])].join("\n");
  const exitCode = report.errors.length > 0 ? 1 : report.recoverable_errors.WARNING ? 2 : 0;
  return { exitCode, output: `${has("json", "--format=json") ? jsonForm(report) : text}\n` };
}
