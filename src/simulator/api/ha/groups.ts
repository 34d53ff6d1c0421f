/** HA groups. Version 9 keeps the endpoints, and refuses them. */
import { assertUnmodified, fail } from "../../core/errors.ts";
import { configId, digest, listOf } from "../../core/formats.ts";
import { flag, oneOf, type Params, required, text } from "../../core/params.ts";
import { type Call, del, get, post, put, type Route } from "../../core/route.ts";
import { haResources, serviceId } from "../../guests/ha.ts";
import { haGroups, type Section } from "../../guests/ha-placement.ts";
import { allow, audit, digestOf, merged, nodeList, reconfigure, typedSection } from "./sections.ts";

const group = required(configId);
const SETTINGS: Params = { nodes: nodeList, comment: text({ maxLength: 4096 }), nofailback: flag, restricted: flag };

function groupsFor({ cluster }: Call, deed: string): Map<string, Section> {
  if (cluster.pve === 9) fail(`cannot ${deed}: ha groups have been migrated to rules`);
  return haGroups(cluster);
}

function find(groups: Map<string, Section>, name: string): Section {
  return groups.get(name) ?? fail(`no such ha group '${name}'`);
}

function present(groups: Map<string, Section>, name: string): unknown {
  return { ...typedSection(SETTINGS, find(groups, name)), group: name, type: "group", digest: digestOf(groups) };
}

const creation = { ...SETTINGS, group, nodes: required(nodeList), type: oneOf("group") };
const update = { ...SETTINGS, group, digest, delete: listOf(configId) };

export const groupRoutes: readonly Route[] = [
  get("/cluster/ha/groups", { allow: audit }, (call) => {
    const groups = groupsFor(call, "index groups");
    return [...groups.keys()].map((name) => present(groups, name));
  }),

  get("/cluster/ha/groups/{group}", { allow: audit, params: { group } }, (call, input) =>
    present(groupsFor(call, "read group"), input.group),
  ),

  post("/cluster/ha/groups", { allow, params: creation }, (call, input) => {
    const groups = groupsFor(call, "create group");
    return reconfigure(call, "create ha group failed", () => {
      if (groups.has(input.group)) fail(`ha group ID '${input.group}' already defined`);
      groups.set(input.group, merged(call, SETTINGS, ["nodes"]));
    });
  }),

  put("/cluster/ha/groups/{group}", { allow, params: update }, (call, input) => {
    const groups = groupsFor(call, "update group");
    return reconfigure(call, "update ha group failed", () => {
      assertUnmodified(digestOf(groups), input.digest);
      groups.set(input.group, merged(call, SETTINGS, ["nodes"], find(groups, input.group)));
    });
  }),

  del("/cluster/ha/groups/{group}", { allow, params: { group } }, (call, input) => {
    const groups = groupsFor(call, "delete group");
    return reconfigure(call, "delete ha group failed", () => {
      const user = [...haResources(call.cluster)].find(([, { options }]) => options.group === input.group);
      if (user) fail(`ha group is used by service '${serviceId(...user)}'`);
      groups.delete(input.group);
    });
  }),
];
