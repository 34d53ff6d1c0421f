import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { BRIDGE_VERSIONS } from "../../compat/pulumi/tokens.ts";
import { placePlugin, pluginPath, pluginsFolder } from "../../engines/pulumi/plugin-cache.ts";
import { type Env, homeOf, onPath } from "../files.ts";
import type { Outcome, Request, Step, Target } from "./target.ts";

const BRIDGE = "proxmoxve";
const BRIDGE_SDK = "node_modules/@muhlba91/pulumi-proxmoxve/package.json";

/** Beside a plugin of the bridge's name: the file that says it is Drover, and the bridged one that it displaced. */
const markOf = (plugin: string): string => join(dirname(plugin), "drover-stands-in");
const originalOf = (plugin: string): string => `${plugin}.original`;

/** Pulumi's plugin cache. */
class Cache {
  readonly folder: string;

  constructor(env: Env) {
    this.folder = pluginsFolder(env.PULUMI_HOME || join(homeOf(env), ".pulumi"));
  }

  path(name: string, version: string): string {
    return pluginPath(this.folder, name, version);
  }

  versions(name: string): string[] {
    const prefix = `resource-${name}-v`;
    const entries = existsSync(this.folder) ? readdirSync(this.folder, { withFileTypes: true }) : [];
    return entries
      .filter((each) => each.isDirectory() && each.name.startsWith(prefix))
      .map((each) => each.name.slice(prefix.length));
  }

  standIns(): string[] {
    return this.versions(BRIDGE).filter((version) => existsSync(markOf(this.path(BRIDGE, version))));
  }
}

/** The version of the bridged SDK that the project in this folder uses. */
function projectVersion(): string[] {
  try {
    return [String(JSON.parse(readFileSync(BRIDGE_SDK, "utf8")).version)];
  } catch {
    return [];
  }
}

function standIn(executable: string, plugin: string): void {
  if (existsSync(plugin) && !existsSync(markOf(plugin)) && !existsSync(originalOf(plugin)))
    renameSync(plugin, originalOf(plugin));
  placePlugin(executable, plugin);
  writeFileSync(markOf(plugin), "Undo this with: drover install --uninstall --as proxmoxve\n");
}

async function install({ executable, env, standIns }: Request): Promise<Outcome> {
  const cache = new Cache(env);
  const own = cache.path("drover", manifest.version);
  placePlugin(executable, own);
  const done: Step[] = [{ action: "Installed", what: "the Pulumi plugin drover", path: own }];

  // Drover has the tokens of version 7 and later. An older plugin is displaced only when it is named.
  const inUse = [...cache.versions(BRIDGE), ...projectVersion()].filter((version) => Number.parseInt(version, 10) >= 7);
  const asked = standIns.flatMap(({ version }) => [...BRIDGE_VERSIONS, ...inUse, ...(version ? [version] : [])]);
  // Earlier stand-ins are brought up to date too.
  const versions = [...new Set([...cache.standIns(), ...asked])].sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  for (const version of versions) standIn(own, cache.path(BRIDGE, version));
  if (versions.length === 0) return { done, notes: [] };

  done.push({
    action: "Installed",
    what: `the Pulumi plugin ${BRIDGE}, ${versions[0]} to ${versions.at(-1)}`,
    path: cache.folder,
  });
  const rival = onPath(`pulumi-resource-${BRIDGE}`, env);
  const notes = [
    `Pulumi wants the plugin of exactly the SDK's version, and downloads the bridged one where it finds none.
For a later SDK, run: drover install --as ${BRIDGE}@VERSION`,
    ...(rival ? [`Pulumi prefers ${rival}, which is on PATH. Remove it, unless it is Drover.`] : []),
  ];
  return { done, notes: standIns.length > 0 ? notes : [] };
}

async function uninstall({ env, standIns }: Request): Promise<Outcome> {
  const cache = new Cache(env);
  const done: Step[] = [];
  const versions = cache.standIns();
  for (const version of versions) {
    const plugin = cache.path(BRIDGE, version);
    if (existsSync(originalOf(plugin))) {
      renameSync(originalOf(plugin), plugin);
      rmSync(markOf(plugin));
      done.push({ action: "Restored", what: `the bridged Pulumi plugin ${version}`, path: plugin });
    } else rmSync(dirname(plugin), { recursive: true });
  }
  if (versions.length > 0) done.unshift({ action: "Removed", what: `the Pulumi plugin ${BRIDGE}`, path: cache.folder });
  for (const version of standIns.length > 0 ? [] : cache.versions("drover")) {
    const path = dirname(cache.path("drover", version));
    rmSync(path, { recursive: true });
    done.push({ action: "Removed", what: "the Pulumi plugin drover", path });
  }
  return { done, notes: [] };
}

export const pulumiTarget: Target = { standsInFor: [BRIDGE], install, uninstall };
