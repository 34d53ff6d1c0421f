import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { Problem } from "../../schema/diagnostics.ts";
import { updateCliConfigs } from "./cli-config.ts";
import { Folder, LOCK_FILE, type Locked } from "./folder.ts";
import { type Mirror, mirrorFor } from "./mirror.ts";
import { checksumOf } from "./package.ts";
import { PEERS, SOURCE, serves, sourcesOf } from "./peers.ts";
import type { Outcome, Request, Step, Target } from "./target.ts";

/** Terraform and OpenTofu. */
export const terraformTarget: Target = { standsInFor: Object.keys(PEERS), install, uninstall };

async function install(request: Request): Promise<Outcome> {
  const { executable, env, standIns } = request;
  const mirror = mirrorFor(env);
  const named = standIns.flatMap(({ name }) => sourcesOf(name));
  const switches = lockedIn(request, [SOURCE, ...named, ...mirror.sources()]);
  for (const { folder, locked } of switches) refuseUnserved(folder, locked);
  await mirror.place(executable);

  const done: Step[] = [];
  const notes: string[] = [];
  for (const source of new Set([SOURCE, ...named, ...mirror.sources()])) {
    const path = join(mirror.plugins, source);
    const asked = switches.flatMap(({ locked }) => (locked.source === source ? locked.version : []));
    const taken = offer(mirror, source, request, asked);
    done.push({ action: "Installed", what: source, path });
    if (taken.length > 0)
      notes.push(`${path} already has ${taken.join(", ")}, which is not Drover and was left alone.`);
  }
  mirror.sweep();
  const configs = await updateCliConfigs(env, mirror.plugins, mirror.sources());

  const switched = switches.map(({ folder, locked }): Step => {
    const { source } = locked;
    const version = source === SOURCE ? manifest.version : locked.version;
    if (!mirror.versions(source).includes(version))
      throw new Problem(`${folder.path} was not switched`, `Move ${mirror.pathOf(source, version)} away first.`);
    folder.pin(locked, version, mirror.pathOf(source, version));
    return { action: "Switched", what: `${source} ${version}`, path: folder.lockFile };
  });
  const next = switched.length > 0 ? [] : advice(mirror, request);
  return { done: [...done, ...configs.done, ...switched], notes: [...notes, ...configs.notes, ...next] };
}

/** Links a source's versions to this build, and gives those that somebody else's package has taken. */
function offer(mirror: Mirror, source: string, { standIns }: Request, locked: readonly string[]): string[] {
  // Drover's earlier versions keep their builds, as they would on a registry.
  if (source === SOURCE) return mirror.link(source, manifest.version) ? [] : [manifest.version];
  const asked = standIns
    .filter(({ name }) => sourcesOf(name).includes(source))
    .flatMap(({ name, version }) => [...(PEERS[name]?.() ?? []), ...(version ? [version] : [])]);
  const unserved = mirror.versions(source).filter((version) => !serves(source, version));
  mirror.unlink(source, unserved);
  return [...new Set([...asked, ...locked, ...mirror.versions(source)])].filter((each) => !mirror.link(source, each));
}

async function uninstall(request: Request): Promise<Outcome> {
  const { env, standIns } = request;
  const mirror = mirrorFor(env);
  const names = standIns.length > 0 ? standIns.map(({ name }) => name) : Object.keys(PEERS);
  const sources = [...(standIns.length > 0 ? [] : [SOURCE]), ...names.flatMap(sourcesOf)];
  const unpinned = lockedIn(request, sources).map(({ folder, locked }): Step => {
    folder.unpin(locked);
    return { action: "Unpinned", what: `${locked.source} ${locked.version}`, path: folder.lockFile };
  });
  const done = sources
    .filter((source) => mirror.unlink(source))
    .map((source): Step => ({ action: "Removed", what: source, path: join(mirror.plugins, source) }));
  mirror.sweep();
  const configs = await updateCliConfigs(env, mirror.plugins, mirror.sources());
  const stoodIn = done.some(({ what }) => what !== SOURCE);
  const next = unpinned.length > 0 ? [INIT_AGAIN] : stoodIn ? [WAY_BACK] : [];
  return { done: [...done, ...configs.done, ...unpinned], notes: [...configs.notes, ...next] };
}

/** What the named folders have locked of these sources. A folder that has none is a mistake. */
function lockedIn({ folders, env }: Request, sources: readonly string[]): { folder: Folder; locked: Locked }[] {
  return folders.flatMap((path) => {
    const folder = new Folder(path, env);
    const all = folder.locked();
    const ours = all.filter(({ source }) => sources.includes(source));
    if (ours.length > 0) return ours.map((locked) => ({ folder, locked }));
    const peer = all.map(({ source }) => source.replace(/^[^/]*\//, "")).find((name) => PEERS[name]);
    if (peer) throw new Problem(`${path} uses ${peer}`, `Add --as ${peer}.`);
    throw new Problem(
      `${path} has no ${LOCK_FILE} that names Drover, bpg or Telmate`,
      "Such a folder needs no switching. Leave it out, and run init there afterwards.",
    );
  });
}

function refuseUnserved(folder: Folder, { source, version }: Locked): void {
  if (source === SOURCE || serves(source, version)) return;
  const name = source.replace(/^[^/]*\//, "");
  throw new Problem(
    `${folder.path} is locked to ${name} ${version}`,
    `Drover takes its configurations from ${PEERS[name]?.()[0]} on. Upgrade with the real provider first.`,
  );
}

function advice(mirror: Mirror, { env, standIns }: Request): string[] {
  const ours = checksumOf(mirror.pathOf(SOURCE, manifest.version));
  const here = new Folder(".", env);
  const stale = here.locked().find(({ source, hashes }) => mirror.sources().includes(source) && !hashes.includes(ours));
  if (!stale) return standIns.length > 0 ? [USED_FOLDERS] : [FIRST_STEPS, USED_FOLDERS];
  const other = here.standing(stale).runs === "another provider";
  const what = other
    ? `still runs the real ${stale.source} ${stale.version}`
    : "is locked to another build or provider";
  return [`This folder ${what}. To switch it, run: drover install .`];
}

const FIRST_STEPS = `Put this in your configuration, then run \`tofu init\` or \`terraform init\`:

  terraform {
    required_providers {
      proxmox = { source = "${SOURCE}" }
    }
  }`;

const USED_FOLDERS = `A folder that has a lock file keeps using the provider and the build that it names.
To switch one, run: drover install FOLDER`;

const INIT_AGAIN = "Run init there to get the real provider. Add -upgrade if it has no such version.";

const WAY_BACK = `A folder that Drover served is still locked to it.
To free one, run this command again with the folder's path, and then init.`;
