/** What rules refer to by name: aliases, IP sets and security groups. */
import { assertUnmodified, badParams, fail } from "../../core/errors.ts";
import { digest } from "../../core/formats.ts";
import { flag, oneOf, required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, post, put, type Route } from "../../core/route.ts";
import { sortedEntries } from "../../core/text.ts";
import { ALIAS, parseNetwork } from "./grammar.ts";
import {
  CLUSTER,
  commented,
  digestOf,
  type Entry,
  edit,
  type FirewallFile,
  fileNamed,
  fileOf,
  firewallFiles,
  groupName,
  type Level,
  listName,
  type Section,
  visibleFiles,
  withDigest,
} from "./model.ts";

const name = required(listName);
const comment = text();
const sorted = <T>(map: ReadonlyMap<string, T>): [string, T][] => sortedEntries(Object.fromEntries(map));
const aliasesOf = ({ aliases }: FirewallFile): Entry[] => sorted(aliases).map(([, alias]) => alias);

export function aliasRoutes(level: Level): Route[] {
  const base = `${level.base}/aliases`;
  const cidr = required(text({ format: (value) => void parseNetwork(value) }));
  const store = ({ aliases }: FirewallFile, called: string, input: { cidr: string; comment?: string }): void => {
    const { short, version } = parseNetwork(input.cidr);
    aliases.set(called.toLowerCase(), { name: called, cidr: short, ipversion: version, ...commented(input.comment) });
  };
  const assertFree = ({ aliases }: FirewallFile, called: string): void => {
    if (aliases.has(called.toLowerCase())) badParams({ name: `alias '${called}' already exists` });
  };
  const find = ({ aliases }: FirewallFile, called: string): Entry =>
    aliases.get(called.toLowerCase()) ?? badParams({ name: "no such alias" });
  return [
    get(base, level.reads, (call) => withDigest(aliasesOf(fileOf(level, call)))),
    get(`${base}/{name}`, { ...level.reads, params: { name } }, (call, input) => find(fileOf(level, call), input.name)),
    post(base, { ...level.writes, params: { name, cidr, comment } }, (call, input) =>
      edit(level, call, (file) => {
        assertFree(file, input.name);
        store(file, input.name, input);
      }),
    ),
    put(
      `${base}/{name}`,
      { ...level.writes, params: { name, cidr, comment, digest, rename: listName } },
      (call, input) =>
        edit(level, call, (file) => {
          assertUnmodified(digestOf(aliasesOf(file)), input.digest);
          find(file, input.name);
          const renamed = input.rename?.toLowerCase() === input.name.toLowerCase() ? undefined : input.rename;
          if (renamed) assertFree(file, renamed);
          file.aliases.delete(input.name.toLowerCase());
          store(file, renamed ?? input.name, input);
        }),
    ),
    del(`${base}/{name}`, { ...level.writes, params: { name, digest } }, (call, input) =>
      edit(level, call, (file) => {
        assertUnmodified(digestOf(aliasesOf(file)), input.digest);
        file.aliases.delete(input.name.toLowerCase());
      }),
    ),
  ];
}

function index(sections: ReadonlyMap<string, Section>, key: string): Entry[] {
  return sorted(sections).map(([called, section]) => ({ [key]: called, ...commented(section.comment) }));
}

/** The one POST that creates an IP set or a group and, with `rename`, changes it. `key` holds the name. */
function writeSection({ raw }: Call, sections: Map<string, Section>, key: string, label: string): void {
  const { [key]: called = "", rename } = raw;
  const refuse = (which: string, complaint: string): never => badParams({ [key]: `${label} '${which}' ${complaint}` });
  if (rename) assertUnmodified(digestOf(index(sections, key)), raw.digest);
  const section: Section = rename ? (sections.get(rename) ?? refuse(rename, "does not exist")) : { entries: [] };
  if (called !== rename && sections.has(called)) refuse(called, rename ? "does already exist" : "already exists");
  if (rename) sections.delete(rename);
  // Of two sections that differ in letter case, the one in lower case is read last, and wins.
  if (sections.has(called.toLowerCase())) return;
  sections.set(called.toLowerCase(), { ...section, comment: raw.comment ?? section.comment });
}

export function ipSetRoutes(level: Level): Route[] {
  const base = `${level.base}/ipset`;
  const cidr = required(text({ format: (value) => void (ALIAS.test(value) || parseNetwork(value)) }));
  const member = { name, cidr, comment, nomatch: flag };
  const setOf = ({ ipset }: FirewallFile, called: string): Section =>
    ipset.get(called) ?? fail(`no such IPSet '${called}'`);
  const entryOf = (address: string, input: { nomatch?: boolean; comment?: string }): Entry => ({
    cidr: address,
    ...(input.nomatch && { nomatch: 1 }),
    ...commented(input.comment),
  });
  const missing = (): never => badParams({ cidr: "no such IP/Network" });
  const resolved = (call: Call, file: FirewallFile, given: string): string => {
    const [, scope, alias] = ALIAS.exec(given) ?? [];
    if (!alias) return parseNetwork(given).clean;
    const known = visibleFiles(call.cluster, file, scope).some(({ aliases }) => aliases.has(alias.toLowerCase()));
    return known ? given : fail(`no such alias '${alias}'`);
  };
  return [
    get(base, level.reads, (call) => withDigest(index(fileOf(level, call).ipset, "name"))),
    post(base, { ...level.writes, params: { name, comment, digest, rename: listName } }, (call) =>
      edit(level, call, (file) => writeSection(call, file.ipset, "name", "IPSet")),
    ),
    get(`${base}/{name}`, { ...level.reads, params: { name } }, (call, input) =>
      withDigest(setOf(fileOf(level, call), input.name).entries),
    ),
    del(`${base}/{name}`, { ...level.writes, params: { name, force: flag } }, (call, input) =>
      edit(level, call, (file) => {
        if (setOf(file, input.name).entries.length > 0 && !input.force) fail(`IPSet '${input.name}' is not empty`);
        file.ipset.delete(input.name);
      }),
    ),
    post(`${base}/{name}`, { ...level.writes, params: member }, (call, input) =>
      edit(level, call, (file) => {
        const { entries } = setOf(file, input.name);
        const address = resolved(call, file, input.cidr);
        if (entries.some((entry) => entry.cidr === address)) badParams({ cidr: `address '${address}' already exists` });
        if (/\/0+$/.test(address)) badParams({ cidr: "a zero prefix is not allowed in ipset entries" });
        entries.push(entryOf(address, input));
        entries.sort((a, b) => (String(a.cidr) < String(b.cidr) ? -1 : 1));
      }),
    ),
    get(
      `${base}/{name}/{cidr*}`,
      { ...level.reads, privileged: true, params: { name, cidr } },
      (call, input) =>
        withDigest(setOf(fileOf(level, call), input.name).entries).find((entry) => entry.cidr === input.cidr) ??
        missing(),
    ),
    put(`${base}/{name}/{cidr*}`, { ...level.writes, params: { ...member, digest } }, (call, input) =>
      edit(level, call, (file) => {
        const { entries } = setOf(file, input.name);
        assertUnmodified(digestOf(entries), input.digest);
        const at = entries.findIndex((entry) => entry.cidr === input.cidr);
        entries[at < 0 ? missing() : at] = entryOf(input.cidr, input);
      }),
    ),
    del(`${base}/{name}/{cidr*}`, { ...level.writes, params: { name, cidr, digest } }, (call, input) =>
      edit(level, call, (file) => {
        const set = setOf(file, input.name);
        assertUnmodified(digestOf(set.entries), input.digest);
        set.entries = set.entries.filter((entry) => entry.cidr !== input.cidr);
      }),
    ),
  ];
}

const GROUPS = `${CLUSTER.base}/groups`;
const group = required(groupName);

export const groupRoutes: readonly Route[] = [
  get(GROUPS, { allow: anyUser }, (call) => withDigest(index(fileOf(CLUSTER, call).groups, "group"))),
  post(GROUPS, { ...CLUSTER.writes, params: { group, comment, digest, rename: groupName } }, (call, input) =>
    edit(CLUSTER, call, (file) => {
      writeSection(call, file.groups, "group", "Security group");
      const rules = [...firewallFiles(call.cluster).values()].flatMap((each) => each.rules.entries);
      for (const rule of rules) if (rule.type === "group" && rule.action === input.rename) rule.action = input.group;
    }),
  ),
  del(`${GROUPS}/{group}`, { ...CLUSTER.writes, params: { group } }, (call, input) =>
    edit(CLUSTER, call, ({ groups }) => {
      const { entries } = groups.get(input.group) ?? fail(`no such security group '${input.group}'`);
      if (entries.length > 0) fail(`Security group '${input.group}' is not empty`);
      groups.delete(input.group);
    }),
  ),
];

export function referenceRoute(level: Level): Route {
  const namesIn = (file: FirewallFile, scope: string): Entry[] => [
    ...index(file.ipset, "name").map((set) => ({ ...set, type: "ipset", ref: `+${set.name}`, scope })),
    ...aliasesOf(file).map(({ cidr: _, ipversion: __, ...alias }) => ({
      ...alias,
      type: "alias",
      ref: String(alias.name),
      scope,
    })),
  ];
  return get(`${level.base}/refs`, { ...level.reads, params: { type: oneOf("alias ipset") } }, (call, { type }) =>
    [
      ...namesIn(fileNamed(call.cluster, "cluster"), "dc"),
      ...(level === CLUSTER ? [] : namesIn(fileOf(level, call), "guest")),
    ].filter((row) => (type ?? row.type) === row.type),
  );
}
