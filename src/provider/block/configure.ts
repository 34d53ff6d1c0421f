import { appendFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Endpoint } from "../../net/endpoint.ts";
import { proxyFromEnvironment } from "../../net/proxy.ts";
import type { Connection } from "../../objects/connection.ts";
import { createClient } from "../../pve/client/index.ts";
import type { ClientSettings } from "../../pve/client/settings.ts";
import { splitList } from "../../schema/codecs.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Host } from "../../schema/resource.ts";
import { flagAt, type KnownValues, numberAt, textsAt } from "../../schema/values.ts";
import { type Peer, type Target, targetsOf } from "./endpoint.ts";
import { loginOf, secretOf } from "./login.ts";
import { headersOf, insecureName, proxyOf, trustOf } from "./network.ts";
import { otherNodeSettings } from "./other-node.ts";
import { rank, refuse, type Setting, Sources } from "./sources.ts";
import { shellOf } from "./ssh.ts";

export function configure(config: KnownValues, host: Host, report: Reporter): Connection {
  const sources = new Sources(config, host.env);
  const settings = settingsOf(sources, host, report);
  const directory = sources.get("tmp_dir");
  return {
    client: createClient(settings),
    connectToNode(given, report) {
      const withProxy = proxying(sources, serverOf(sources).peer);
      return createClient(otherNodeSettings(settings, given, { home: sources.home, report, withProxy }));
    },
    shell: shellOf(sources, settings.login),
    password: settings.login.kind === "password" ? settings.login.password : undefined,
    arguments: config,
    env: host.env,
    defaultTags: [...new Set(textsAt(config, "default_tags")?.flatMap(splitList))],
    randomVmIds: randomRange(config),
    tmpDir: directory ? sources.file(directory) : tmpdir(),
  };
}

/** Telmate's arguments serve both peers, and its variables only its own. */
function telmateSetting(sources: Sources, peer: Peer, key: string): Setting | undefined {
  return peer === "telmate" ? sources.get(key) : sources.argument(key);
}

/** The server that is meant, with the proxy for each of its endpoints. */
export function serverOf(sources: Sources): Target {
  const standing = ({ peer }: Target): number => rank(secretOf(sources, peer)?.found);
  // Where both peers name the same server, the one with the credentials is meant.
  const target = targetsOf(sources).reduce((best, each) => (standing(each) > standing(best) ? each : best));
  return { ...target, endpoints: target.endpoints.map(proxying(sources, target.peer)) };
}

function proxying(sources: Sources, peer: Peer): (endpoint: Endpoint) => Endpoint {
  const proxy = telmateSetting(sources, peer, "pm_proxy_server");
  return (endpoint) => ({ ...endpoint, proxy: proxy ? proxyOf(proxy) : proxyFromEnvironment(endpoint, sources.env) });
}

export function settingsOf(sources: Sources, host: Host, report: Reporter): ClientSettings {
  const { peer, found, endpoints } = serverOf(sources);
  const { login, name } = loginOf(sources, peer, found.name);
  const [headers, timeout] = ["pm_http_headers", "pm_timeout"].map((key) => telmateSetting(sources, peer, key));
  if (timeout && !/^\d+$/.test(timeout.text))
    throw refuse(timeout, `Found ${JSON.stringify(timeout.text)}. Write a number of seconds.`);
  if (endpoints.some(({ secure }) => !secure)) {
    report.warn(
      "The connection is not encrypted",
      `${found.name} starts with http://, so the credentials travel in the clear.`,
      found.path,
    );
  }
  for (const key of peer === "bpg" ? PEER_ONLY.telmate : PEER_ONLY.bpg) {
    if (sources.argument(key))
      report.warn(`${key} has no effect`, `It does not go with ${found.name}, which names the server.`, [key]);
  }
  return {
    endpoints,
    login,
    trust: trustOf(sources, peer, report),
    names: { endpoint: found.name, login: name, insecure: insecureName(peer) },
    headers: headers && headersOf(headers),
    timeout: Number(timeout?.text) * 1000 || undefined,
    requestsPerNode: numberAt(sources.config, "requests_per_node"),
    maxTasks: numberAt(sources.config, "pm_parallel"),
    ticketDirectory: join(host.env.XDG_CACHE_HOME || join(sources.home, ".cache"), "drover", "tickets"),
    log: logOf(sources, host),
  };
}

const PEER_ONLY = {
  bpg: ["api_token", "auth_ticket", "password", "insecure"],
  telmate: ["pm_api_token_secret", "pm_password", "pm_tls_insecure"],
};

function logOf(sources: Sources, host: Host): (line: string) => void {
  const level = sources.flag("pm_debug") ? "info" : "debug";
  if (!flagAt(sources.config, "pm_log_enable")) return (line) => host.log(level, line);
  const named = sources.argument("pm_log_file");
  const file = named ? sources.file(named) : "terraform-plugin-proxmox.log";
  const append = (text: string): boolean => {
    try {
      appendFileSync(file, text, { mode: 0o600 });
      return true;
    } catch {
      return false;
    }
  };
  if (!append("")) throw new Problem("Invalid pm_log_file", `${file} cannot be written.`, ["pm_log_file"]);
  return (line) => {
    host.log(level, line);
    append(`${new Date().toISOString()} ${line}\n`);
  };
}

function randomRange(config: KnownValues): Connection["randomVmIds"] {
  if (!flagAt(config, "random_vm_ids")) return undefined;
  const start = numberAt(config, "random_vm_id_start") ?? 10_000;
  const end = numberAt(config, "random_vm_id_end") ?? 99_999;
  if (start <= end) return { start, end };
  throw new Problem("Invalid random_vm_id_start", `${start} is above random_vm_id_end, ${end}.`, [
    "random_vm_id_start",
  ]);
}
