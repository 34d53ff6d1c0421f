import { type Api, apiPath, atLeast } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { atApply } from "../../schema/planned.ts";
import { equal, isUnknown } from "../../schema/values.ts";
import { membershipIn, membersOf } from "../group/membership.ts";
import type { Setting } from "../wishes.ts";
import { HA_RESOURCES, serviceId } from "./ha.ts";
import { lacking, type Part } from "./part.ts";

const RULES = "/cluster/ha/rules";
const PREFIX = "drover-group-";

export const isSpreadRule = (name: string): boolean => name.startsWith(PREFIX);

interface RuleRow {
  readonly rule: string;
  readonly resources?: string;
  readonly disable?: number;
}

const hasRules = async (api: Api): Promise<boolean> => atLeast(await api.version(), "9.0");

const resourcesOf = (rule: RuleRow | undefined): string[] => splitList(rule?.resources ?? "").sort();

/** The members that ask to be kept apart and that the HA manager looks after. */
async function toKeepApart(api: Api, group: string, age: "shared" | "fresh"): Promise<string[]> {
  const entries = await (age === "fresh"
    ? api.get<{ sid: string }[]>(HA_RESOURCES)
    : api.shared<{ sid: string }[]>(HA_RESOURCES));
  const strict = (await membersOf(api, group, age)).filter(({ membership }) => membership.spread === "require");
  return strict.map(serviceId).filter((sid) => entries.some((entry) => entry.sid === sid));
}

/**
 * The group whose negative affinity rule holds a guest; null for none. Proxmox takes such a rule only from version 9 and
 * only for two or more, so until then the guest's record stands for it.
 */
export const haSpread: Part<Setting, string | null> = {
  read(api, at) {
    const read = async (): Promise<string | null> => {
      const record = membershipIn(splitList(at.row?.tags ?? ""));
      const group = record?.spread === "require" ? record.name : null;
      if (!(await hasRules(api))) return group;
      const rules = await api.shared<RuleRow[]>(RULES);
      const own = rules.find((row) => row.rule.startsWith(PREFIX) && resourcesOf(row).includes(serviceId(at)));
      if (own) return own.disable ? "" : own.rule.slice(PREFIX.length);
      return group && equal(await toKeepApart(api, group, "shared"), [serviceId(at)]) ? group : null;
    };
    return unless(read(), "forbidden");
  },
  settings: (want) => [want],
  claims: (want) => (want.value ? [] : undefined),
  diff({ value, path = ["group"] } = { value: null }, have) {
    if (value === (have ?? null)) return undefined;
    return {
      uncertain: isUnknown(value),
      path,
      missing: (api) => lacking(api, path, "/", "Sys.Console", "Sys.Audit"),
      async perform(api, _shell, at) {
        const group = atApply(value);
        await renewRules(api, serviceId(at), group);
        return group;
      },
    };
  },
  afterDestroy: (api, gone) => renewRules(api, serviceId(gone), null),
};

/** Puts a guest into its group's rule, and takes it out of any other. Members that the login cannot see stay. */
async function renewRules(api: Api, sid: string, group: string | null): Promise<void> {
  if (!(await hasRules(api))) return;
  await api.queue("affinity rules", async () => {
    const rules = (await api.get<RuleRow[]>(RULES)).filter(({ rule }) => rule.startsWith(PREFIX));
    const own = rules.find(({ rule }) => group && rule === PREFIX + group);
    for (const row of rules.filter((each) => each !== own)) {
      const left = resourcesOf(row).filter((each) => each !== sid);
      if (left.length < 2 || resourcesOf(row).includes(sid)) await put(api, row.rule, left, row);
    }
    if (!group) return;
    const wanted = new Set([sid, ...resourcesOf(own), ...(await toKeepApart(api, group, "fresh"))]);
    await put(api, PREFIX + group, [...wanted].sort(), own);
  });
}

async function put(api: Api, rule: string, resources: readonly string[], held: RuleRow | undefined): Promise<void> {
  const path = RULES + apiPath`/${rule}`;
  const exists = async (): Promise<boolean> => (await api.get<RuleRow[]>(RULES)).some((row) => row.rule === rule);
  const params = { type: "resource-affinity", affinity: "negative", resources: resources.join(",") };
  if (resources.length < 2) {
    if (held) await unless(api.write("DELETE", path, {}, { happened: async () => !(await exists()) }), "absent");
  } else if (!held) {
    const comment = "Kept by Drover for the group's spread";
    await api.write("POST", RULES, { rule, ...params, comment }, { happened: exists });
  } else if (held.disable || !equal(resourcesOf(held), resources)) {
    await api.write("PUT", path, { ...params, delete: "disable" }, { idempotent: true });
  }
}
