/** Rule lists, of a file or of a security group. A rule has no name, only a position. */
import { ApiError, assertUnmodified, badParams, errorText, fail } from "../../core/errors.ts";
import { configId, digest, interfaceName, listOf } from "../../core/formats.ts";
import { integer, oneOf, type Params, required, text } from "../../core/params.ts";
import { type Call, del, get, post, put, type Route } from "../../core/route.ts";
import { bit, splitList, truthy } from "../../core/text.ts";
import {
  ALIAS,
  addressVersion,
  checkIcmpType,
  checkPorts,
  checkProtocol,
  hasPorts,
  isIcmp,
  MACROS,
} from "./grammar.ts";
import {
  commented,
  digestOf,
  type Entry,
  edit,
  type FirewallFile,
  fileOf,
  groupName,
  type Level,
  LOG_LEVELS,
  NAME,
  type Section,
  visibleFiles,
  withDigest,
} from "./model.ts";

const type = oneOf("in out forward group");
const action = text({ pattern: NAME, minLength: 2, maxLength: 20 });
const address = text({ format: (value) => void addressVersion(value), maxLength: 512 });
const FIELDS: Params = {
  type,
  action,
  comment: text(),
  dest: address,
  dport: text({ format: (value) => checkPorts(value, true) }),
  enable: integer(0),
  "icmp-type": text({ format: checkIcmpType }),
  iface: { ...interfaceName, minLength: 2, maxLength: 20 },
  log: oneOf(LOG_LEVELS),
  macro: text({ maxLength: 128 }),
  proto: text({ format: checkProtocol }),
  source: address,
  sport: text({ format: (value) => checkPorts(value, false) }),
};

const PROTOCOL_VERSIONS: Readonly<Record<string, number>> = { icmp: 4, icmpv6: 6, "ipv6-icmp": 6 };

type Fields = Record<string, string | undefined>;
type Env = Level["env"] | "group";

const refuse = (key: string, complaint: string): never => badParams({ [key]: complaint });

function checkKind({ type, action, iface }: Fields, env: Env): void {
  const guest = env === "vm" || env === "ct";
  if ((type === "forward" && guest) || (type === "group" && env === "group"))
    refuse("type", `invalid rule type '${type}' for rule_env '${env}'`);
  if (type === "forward" && action === "REJECT") refuse("action", "cannot define REJECT rules on forward chain");
  if (type !== "group" && !/^(ACCEPT|DROP|REJECT)$/.test(action ?? "")) refuse("action", `unknown action '${action}'`);
  if (iface && env === "group") refuse("type", "parameter -i not allowed for this rule type");
  if (iface && guest && !/^net\d+$/.test(iface)) refuse("iface", "value does not match the regex pattern 'net\\d+'");
}

function checkTransport(rule: Fields): void {
  const { proto = "" } = rule;
  for (const key of ["dport", "sport"].filter((each) => rule[each])) {
    const icmp = key === "dport" && isIcmp(proto);
    try {
      checkPorts(rule[key] ?? "", icmp);
    } catch (error) {
      refuse(key, errorText(error).trimEnd());
    }
    if (!proto) refuse("proto", `missing property - '${key}' requires this property`);
    if (!hasPorts(proto) && !icmp) refuse(key, `protocol '${proto}' does not support ports`);
  }
  if (!rule["icmp-type"]) return;
  if (!isIcmp(proto)) refuse("proto", "missing property - 'icmp-type' requires this property");
  if (rule.dport) refuse("icmp-type", "'icmp-type' cannot be specified together with 'dport'");
}

/** Checks that a name in `source` or `dest` exists, and gives the IP version that the value implies. */
function versionOf({ cluster }: Call, file: FirewallFile, key: string, value: string): number | undefined {
  const files = visibleFiles(cluster, file);
  if (value.startsWith("+")) {
    const name = new RegExp(`^\\+(?:guest/|dc/|sdn/)?(${NAME.source})$`).exec(value)?.[1];
    if (!name) return refuse(key, `invalid ipset name '${value}'`);
    const ofVnet = cluster.vnetZones.has(name.replace(/-(all|gateway|no-gateway|dhcp)$/, ""));
    return ofVnet || files.some(({ ipset }) => ipset.has(name)) ? undefined : refuse(key, `no such ipset '${name}'`);
  }
  const [, scope, name] = ALIAS.exec(value) ?? [];
  if (!name) return addressVersion(value);
  const find = (within: FirewallFile[]): Entry | undefined =>
    within.map(({ aliases }) => aliases.get(name.toLowerCase())).find(Boolean);
  if (!find(files)) refuse(key, `no such alias '${value}'`);
  return Number(find(visibleFiles(cluster, file, scope))?.ipversion) || undefined;
}

/** The rule that a request makes of `before`, as it reads back from the file. */
function verified(call: Call, file: FirewallFile, env: Env, before: Entry): Entry {
  const unset = splitList(call.raw.delete);
  for (const key of unset) {
    if (!Object.hasOwn(FIELDS, key)) refuse("delete", `no such property ('${key}')`);
    if (key === "type" || key === "action") refuse("delete", `unable to delete required property '${key}'`);
  }
  const given = Object.keys(FIELDS).map((key) => [key, call.raw[key] ?? before[key]?.toString()] as const);
  const rule: Fields = Object.fromEntries(
    given.filter(([key, value]) => !unset.includes(key) && value !== "-" && (key === "enable" || truthy(value))),
  );
  checkKind(rule, env);
  const macro = MACROS.find((name) => name.toLowerCase() === rule.macro?.toLowerCase());
  if (rule.macro && !macro) refuse("macro", `unknown macro '${rule.macro}'`);
  checkTransport(rule);
  const versions = [
    PROTOCOL_VERSIONS[rule.proto ?? ""],
    ...["source", "dest"].map((key) => (rule[key] ? versionOf(call, file, key, rule[key]) : undefined)),
  ].filter(Boolean);
  if (new Set(versions).size > 1) refuse("dest", "detected mixed ipv4/ipv6 addresses in rule");
  const { type, action, iface, comment, enable, ...rest } = rule;
  const match = type === "group" ? {} : { ...rest, macro, ipversion: versions[0] };
  const whole = { type, action, iface, enable: bit(Number(enable ?? 1)), ...commented(comment), ...match };
  return Object.fromEntries(
    Object.entries(whole).flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])),
  );
}

/** Names are looked up as the file is read, so one that has gone since shows as an error of the rule. */
function resolved(call: Call, file: FirewallFile, { ipversion: _stored, ...rule }: Entry): Record<string, unknown> {
  const errors: Record<string, string> = {};
  let ipversion = PROTOCOL_VERSIONS[rule.proto ?? ""];
  for (const key of ["source", "dest"].filter((each) => rule[each])) {
    try {
      ipversion = versionOf(call, file, key, String(rule[key])) ?? ipversion;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      Object.assign(errors, error.errors);
    }
  }
  return { ...rule, ipversion, errors: Object.keys(errors).length > 0 ? errors : undefined };
}

/** The rules of a level's file or, with `inGroup`, of the security group in the path. */
export function ruleRoutes(level: Level, inGroup = false): Route[] {
  const base = `${level.base}/${inGroup ? "groups/{group}" : "rules"}`;
  const env = inGroup ? "group" : level.env;
  const own: Params = inGroup ? { group: required(groupName) } : {};
  const pos = required(integer(0));
  const listOfRules = ({ raw: { group = "" } }: Call, file: FirewallFile): Section =>
    inGroup ? (file.groups.get(group) ?? fail(`no such security group '${group}'`)) : file.rules;
  const read = (call: Call): Record<string, unknown>[] => {
    const file = fileOf(level, call);
    return withDigest(listOfRules(call, file).entries).map((rule) => resolved(call, file, rule));
  };
  const change = (call: Call, at: number, work: (rules: Entry[], rule: Entry, file: FirewallFile) => unknown) =>
    edit(level, call, (file) => {
      const { entries } = listOfRules(call, file);
      assertUnmodified(digestOf(entries), call.raw.digest);
      work(entries, entries[at] ?? fail(`no rule at position ${at}`), file);
    });
  const creation = { ...own, ...FIELDS, type: required(type), action: required(action), pos: integer(0), digest };
  const update = { ...own, ...FIELDS, pos, digest, moveto: integer(0), delete: listOf(configId) };
  return [
    get(base, { ...level.reads, params: own }, (call) => read(call).map((rule, index) => ({ ...rule, pos: index }))),

    get(`${base}/{pos}`, { ...level.reads, params: { ...own, pos } }, (call, input) => ({
      ...(read(call)[input.pos] ?? fail(`no rule at position ${input.pos}`)),
      pos: call.raw.pos,
    })),

    // It takes `pos` and `digest`, and heeds neither.
    post(base, { ...level.writes, params: creation }, (call) =>
      edit(level, call, (file) => listOfRules(call, file).entries.unshift(verified(call, file, env, { enable: 0 }))),
    ),

    put(`${base}/{pos}`, { ...level.writes, params: update }, (call, { pos: from, moveto = from }) =>
      change(call, from, (rules, rule, file) => {
        if (moveto === from) return rules.splice(from, 1, verified(call, file, env, rule));
        rules.splice(from, 1);
        return rules.splice(moveto > from ? moveto - 1 : moveto, 0, rule);
      }),
    ),

    del(`${base}/{pos}`, { ...level.writes, params: { ...own, pos, digest } }, (call, input) =>
      change(call, input.pos, (rules) => rules.splice(input.pos, 1)),
    ),
  ];
}
