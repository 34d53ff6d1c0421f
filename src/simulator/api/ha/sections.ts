/** What groups and rules have in common. */
import { fail } from "../../core/errors.ts";
import { checked, listOf } from "../../core/formats.ts";
import { type Params, typed } from "../../core/params.ts";
import { type Call, needs } from "../../core/route.ts";
import { sha1, splitList } from "../../core/text.ts";
import { haResources } from "../../guests/ha.ts";
import { wakeManager } from "../../guests/ha-manager.ts";
import type { Section } from "../../guests/ha-placement.ts";

export const audit = needs("/", "Sys.Audit");
export const allow = needs("/", "Sys.Console");
export const nodeList = listOf(
  checked(/^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(:\d+)?$/, "unable to parse HA node entry '%s'"),
);

export function digestOf(sections: ReadonlyMap<string, Section>): string {
  return sha1(JSON.stringify([...sections]));
}

export function typedSection(settings: Params, section: Section): Record<string, unknown> {
  return Object.fromEntries(Object.entries(section).map(([key, value]) => [key, typed(settings[key], value)]));
}

/** A section with a request's settings and deletions. */
export function merged({ raw }: Call, settings: Params, needed: readonly string[], before: Section = {}): Section {
  const section = { ...before, ...Object.fromEntries(Object.entries(raw).filter(([key]) => key in settings)) };
  for (const key of splitList(raw.delete)) {
    if (!Object.hasOwn(settings, key)) fail(`no such option '${key}'`);
    if (needed.includes(key)) fail(`unable to delete required option '${key}'`);
    delete section[key];
  }
  for (const key of needed) if (section[key] === undefined) fail(`missing value for required option '${key}'`);
  return section;
}

/** Changes the HA configuration, after which the manager looks at every resource again. */
export async function reconfigure({ cluster }: Call, failure: string, work: () => unknown): Promise<null> {
  await cluster.locked("domain-ha", work, failure);
  for (const vmid of haResources(cluster).keys()) wakeManager(cluster, vmid);
  return null;
}
